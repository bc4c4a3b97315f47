"""Declares every command and every option, with their help.

This module imports none of the commands, so a run loads only the one that it needs.
"""

from __future__ import annotations

import argparse
import os
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")  # an unset shell variable must not mean "here"
    return Path(os.path.expanduser(text))


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is no number of seconds above 0")


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError(f"'{text}' is no whole number above 0")
    return int(text)


def _switch(text: str) -> dict[str, Any]:
    return {"action": "store_true", "help": text}


def _names(text: str, dest: str) -> dict[str, Any]:
    return {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME", "dest": dest, "help": text}


def _paths(text: str, metavar: str) -> dict[str, Any]:
    return {"type": path, "action": "append", "default": [], "metavar": metavar, "help": text}


OPTIONS: dict[str, dict[str, Any]] = {
    "--target": {"metavar": "NAME", "help": "the upstream project; by default, that of your files"},
    "--checkout": {"type": path, "metavar": "DIR", "help": "your clone or fork; default upstream/NAME"},
    "--file": {"type": path, "metavar": "PATH", "help": "one copied or renamed script"},
    "--as": {"dest": "original", "metavar": "UPSTREAM_PATH", "help": "the upstream file that the script is a copy of"},
    "--only": _names("just these patches, topics, groups of scripts or globs, and what they require", "only"),
    "--skip": _names("leave these out", "skip"),
    "--with": _names("add these optional patches; `guards` means all that only diagnose", "extra"),
    "--patches": _paths("also read DIR/TARGET/TOPIC/*.patch", "DIR"),
    "--pins": _paths("also read these pins", "FILE"),
    "--pin": {"metavar": "LABEL", "help": "another pin of the target"},
    "--ref": {"help": "any commit, tag or branch"},
    "--source": {"metavar": "URL", "help": "fetch from this URL or path; the pin is still checked"},
    "--strict": _switch("do nothing unless every selected patch fits"),
    "--python": {"metavar": "PATH", "help": "your training environment's Python; default: this one"},
    "--json": _switch("print the result as JSON"),
    "--verbose": _switch("list every patch, file and conflict"),
    "--out": {"type": path, "metavar": "DIR", "help": "the folder to write to; for rebase, also a file"},
    "--fix": _switch("apply the fixes that fit; with a COMMAND, only those for its faults"),
    "--diff": _switch("print what --fix would change, and write nothing"),
    "--sarif": _switch("print the result as SARIF 2.1.0"),
    "--script": _names("just these of upstream's scripts, or the path of your own", "scripts"),
    "--scenario": _names("just these scenarios", "scenarios"),
    "--compare": _switch("run the script without its fixes and with all, and say if they do harm"),
    "--limit": {"type": _seconds, "metavar": "SECONDS", "help": "stop a run after this long; default 120"},
    "--steps": {"type": _count, "metavar": "N", "help": "end the run after this many steps; 12 are watched closely"},
    "--pretend-gpu": _switch("also refuse a tensor that is left on the CPU, as CUDA would"),
    "--gpu": _switch("train on the first CUDA GPU, in place of the CPU"),
    "--split": _switch("one folder for each problem, and with --branch one branch NAME/PROBLEM"),
    "--branch": {"metavar": "NAME", "help": "also make the commits on this new branch of the checkout"},
}
ALTERNATIVES = (("--checkout", "--file"), ("--pin", "--ref"), ("--gpu", "--pretend-gpu"))

_FILES = ("--checkout", "--file", "--as")
_SELECTION = ("--only", "--skip", "--with")
_CATALOG = ("--patches", "--pins")
_COMMIT = ("--pin", "--ref", "--source")  # for the commands that can fetch upstream
_COMMON = ("--target", *_FILES, *_SELECTION, *_CATALOG)
_TOOL = ("--target", "--patches", "--python")

FOR_RUNS, FOR_CHECKOUTS, FOR_MAINTAINERS = "for your runs", "for a checkout", "for maintainers"


class Command(NamedTuple):
    purpose: str  # its heading in the help
    summary: str
    details: str
    options: tuple[str, ...]
    examples: tuple[str, ...]
    usage: str = "--target NAME [options]"
    takes_command: bool = False  # whether a training command may follow `--`
    takes_paths: bool = False
    is_tool: bool = False  # whether it hands the arguments that it does not know to the target's own tool


COMMANDS = {
    "scan": Command(
        FOR_RUNS,
        "Lists the known faults of your scripts, or those that a launch file or one command meets.",
        "A PATH is a folder, a script, a shell or Slurm file, or a notebook.\n"
        "It needs no target and no network, runs none of your code, and writes nothing without --fix.",
        (*_COMMON, "--json", "--sarif", "--diff", "--fix", "--strict"),
        ("scan", "scan train.sh", "scan -- accelerate launch train.py --with_prior_preservation --train_batch_size 2"),
        usage="[PATH...] [options] [-- COMMAND]",
        takes_command=True,
        takes_paths=True,
    ),
    "explain": Command(
        FOR_RUNS,
        "Gives a fault's cause, who meets it, how much it matters, and the change that mends it.",
        "It finds the fault by the name of its patch or by its error text, and needs no network.",
        ("--target", *_CATALOG, "--json"),
        ("explain prompt-order", "explain \"KeyError: 'text'\""),
        usage="NAME or ERROR [options]",
    ),
    "rebase": Command(
        FOR_RUNS,
        "Carries your edits of an old copy onto the pinned script, and applies the fixes.",
        "It fetches upstream's history, and writes FILE_rebased.py, or --out. Your file stays as it is.\n"
        "What it cannot merge stands between conflict markers, as git leaves it.",
        ("--target", "--as", *_SELECTION, *_CATALOG, "--pin", "--source", "--json", "--out"),
        ("rebase my_script.py",),
        usage="FILE [options]",
    ),
    "check": Command(
        FOR_RUNS,
        "Looks through your data before you train.",
        "Run it where you would run the trainer. Your training command may follow --.\n"
        "All other arguments go to the target's own check; with --target, --help lists them.",
        _TOOL,
        (
            'check --target diffusers -- accelerate launch train.py --instance_data_dir dog --instance_prompt "a sks dog"',
            "check --target pyramid-flow --model_path MODEL --anno_file clips.jsonl",
        ),
        takes_command=True,
        is_tool=True,
    ),
    "audit": Command(
        FOR_RUNS,
        "Trains a script on a tiny model, and reports crashes and silent faults.",
        "It runs the scripts as they stand, so it needs your training environment.\n"
        "It writes audit.html to --out, by default in the cache.",
        (
            *("--target", *_FILES, *_CATALOG, *_COMMIT, "--python", "--json", "--out"),
            *("--script", "--scenario", "--compare", "--limit", "--gpu", "--pretend-gpu"),
        ),
        (
            "audit --target diffusers --script my_script.py",
            "audit --target pyramid-flow --checkout my_fork",
            "audit --target diffusers --script my_script.py --compare -- --cache_latents --train_batch_size 2 ...",
        ),
        usage="[--target NAME] [options] [-- FLAGS or COMMAND]",
        takes_command=True,
    ),
    "watch": Command(
        FOR_RUNS,
        "Runs any PyTorch training command unchanged, and reports the silent faults that it shows.",
        "It prints each finding when it is seen, and writes watch.json to --out, by default in the cache.\n"
        "Its exit status is the command's own.",
        ("--python", "--out", "--steps"),
        ("watch --steps 12 -- accelerate launch train.py --output_dir OUT", "watch -- bash train.sh"),
        usage="[options] -- COMMAND",
        takes_command=True,
    ),
    "run": Command(
        FOR_RUNS,
        "Runs the script or launcher after -- with the fixes in memory.",
        "No file changes. A conflict always stops it, with or without --strict.",
        (*_COMMON, *_COMMIT, "--strict", "--python"),
        ("run --target diffusers -- accelerate launch my_script.py --output_dir OUT",),
        usage="[--target NAME] [options] -- COMMAND",
        takes_command=True,
    ),
    "selftest": Command(
        FOR_RUNS,
        "Sends a picture through your VAE in each precision, and says where it overflows.",
        "All other arguments go to the target's own self-test; with --target, --help lists them.",
        _TOOL,
        ("selftest --target diffusers MODEL/vae",),
        is_tool=True,
    ),
    "export": Command(
        FOR_RUNS,
        "Makes a model folder of a checkpoint, which stock upstream loads and generates with.",
        "All other arguments go to the target's own export; with --target, --help lists them.",
        _TOOL,
        ("export --target pyramid-flow --model_path MODEL --checkpoint runs/one --out NEW",),
        is_tool=True,
    ),
    "apply": Command(
        FOR_CHECKOUTS,
        "Applies every fix that fits, and says what to run next. This is the default command.",
        "It writes all or nothing. A missing checkout is made at the pin. A second run changes nothing.",
        (*_COMMON, "--json", *_COMMIT, "--strict", "--verbose"),
        ("apply --target diffusers --file my_script.py",),
    ),
    "status": Command(
        FOR_CHECKOUTS,
        "Shows each patch's state, the worst faults first.",
        "It changes nothing.",
        (*_COMMON, "--json", *_COMMIT, "--verbose"),
        ("status .", "status --target diffusers --checkout ~/diffusers"),
        usage="[PATH...] [options]",
        takes_paths=True,
    ),
    "diff": Command(
        FOR_CHECKOUTS,
        "Prints what apply would change, as a diff for git apply.",
        "Its paths start at the checkout, or with a PATH or --file at the current folder.",
        (*_COMMON, "--json", *_COMMIT, "--strict"),
        ("diff .", "diff --target diffusers --file old/my_script.py | git apply"),
        usage="[PATH...] [options]",
        takes_paths=True,
    ),
    "revert": Command(
        FOR_CHECKOUTS,
        "Takes the fixes out, byte for byte, and keeps your own edits.",
        "With --only, it also takes out the fixes that require those.",
        (*_COMMON, "--json", "--verbose"),
        ("revert .", "revert --target diffusers --checkout ~/diffusers --only sdxl-vae"),
        usage="[PATH...] [options]",
        takes_paths=True,
    ),
    "list": Command(
        FOR_CHECKOUTS,
        "Shows the targets, their pins, groups and patches, and the error that each patch cures.",
        "Without --target, it shows all targets.",
        ("--target", *_SELECTION, *_CATALOG, "--json"),
        ("list --target diffusers --only sdxl-vae",),
        usage="[options]",
    ),
    "verify": Command(
        FOR_MAINTAINERS,
        "Runs each proof on a stock and a patched copy, and shows before and after.",
        "The interpreter needs diffmend's extra `verify`; for the target sample, pytest will do.\n"
        "It writes its reports to --out, by default in the cache.",
        (*_COMMON, "--json", *_COMMIT, "--python", "--out"),
        ("verify --target diffusers --only sdxl-vae",),
    ),
    "pr": Command(
        FOR_MAINTAINERS,
        "Writes a series for git am and the text of a pull request. Nothing is sent.",
        "--out must be a new or empty folder. With --split, it gets one request for each problem, and an index.",
        (
            *("--target", "--checkout", *_SELECTION, *_CATALOG, *_COMMIT),
            *("--json", "--strict", "--out", "--split", "--branch"),
        ),
        ("pr --target diffusers --ref main --split --out requests",),
    ),
}
