"""The command line."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Any, NoReturn, Sequence

from diffmend import __version__, output
from diffmend.errors import Conflict, UserError, unknown
from diffmend.options import Options

COMMANDS = {
    "apply": "apply every fix that fits, and say what to run next (the default)",
    "list": "show targets, pins and patches, with the error that each patch cures",
    "status": "show each patch's state: pending, applied, not-needed, absent or conflict",
    "diff": "show what apply would change, as a diff for git apply",
    "revert": "take the fixes out, and keep your own edits",
    "verify": "run each proof on a stock and a patched copy",
    "pr": "write a series for git am and the text of a pull request to --out; sends nothing",
    "run": "run -- SCRIPT ARGS with the fixes in memory; no file changes",
    "audit": "train each script on tracer data, and report crashes and mispaired rows",
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message}; see --help")


def _path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")  # an unset shell variable must not mean "here"
    return Path(os.path.expanduser(text))


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is no number of seconds above 0")


def _parser() -> argparse.ArgumentParser:
    commands = "\n".join(f"  {name:8}{text}" for name, text in COMMANDS.items())
    parser = _Parser(
        prog="apply.py" if sys.argv[0].endswith("apply.py") else "diffmend",
        usage="%(prog)s [COMMAND] --target NAME [options]",
        description=f"Mends upstream diffusion training scripts.\n\ncommands:\n{commands}",
        epilog="exit status: 0 done, 1 a conflict, a failed proof or a fault found, 2 a wrong call or bad input",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break with the next new option
    )
    add = parser.add_argument
    add("command", nargs="?", default="apply", help=argparse.SUPPRESS)
    add("--target", metavar="NAME", help="the upstream project; `list` shows them")
    where = parser.add_mutually_exclusive_group().add_argument
    where("--checkout", type=_path, metavar="DIR", help="default upstream/NAME; made at the pin if it is missing")
    where("--file", type=_path, metavar="PATH", help="patch one copied or renamed script")
    add("--as", dest="upstream_path", metavar="UPSTREAM_PATH", help="the upstream file that --file is a copy of")
    which = parser.add_mutually_exclusive_group().add_argument
    which("--pin", metavar="LABEL", help="another pin of the target")
    which("--ref", help="any commit, tag or branch")
    add("--source", metavar="URL", help="fetch from this URL or path; the pin is still checked")
    for flag, name, text in (
        ("--only", "only", "just these patches, topics or globs, and what they require"),
        ("--skip", "skip", "leave these out"),
        ("--with", "extra", "add these optional patches"),
    ):
        add(flag, dest=name, nargs="+", action="extend", default=[], metavar="NAME", help=text)
    add("--strict", action="store_true", help="write nothing unless every patch fits")
    add("--python", metavar="PATH", help="the interpreter for verify, audit and run; default: this one")
    add("--patches", type=_path, action="append", default=[], metavar="DIR", help="also read DIR/TARGET/TOPIC/*.patch")
    add("--pins", type=_path, action="append", default=[], metavar="FILE", help="also read these pins")
    add("--out", type=_path, metavar="DIR", help="where pr writes its series, and verify and audit their reports")
    add("--branch", metavar="NAME", help="for pr: also make the commits on this new branch of the checkout")
    several: Any = {"nargs": "+", "action": "extend", "default": []}
    add("--script", dest="scripts", metavar="NAME_OR_PATH", help="for audit: just these, or your own copy", **several)
    add("--scenario", dest="scenarios", metavar="NAME", help="for audit: just these scenarios", **several)
    add("--limit", type=_seconds, metavar="SECONDS", help="for audit: stop a run after this long; default 120")
    add(
        "--pretend-gpu",
        action="store_true",
        help="for audit: also refuse what CUDA would, such as a tensor left on the CPU",
    )
    add("--json", action="store_true", help="print the result as JSON")
    add("--version", action="version", version=f"diffmend {__version__}")
    return parser


def _parse(arguments: Sequence[str] | None) -> Options:
    words = list(sys.argv[1:] if arguments is None else arguments)
    split = words.index("--") if "--" in words else len(words)
    options = _parser().parse_args(words[:split], Options())
    options.program = words[split + 1 :]
    if options.program and options.command != "run":
        raise UserError("only `run` takes a script after --")
    if options.command not in COMMANDS:
        raise UserError(unknown("command", options.command, COMMANDS))
    if (options.out and options.command not in ("pr", "verify", "audit")) or (
        options.branch is not None and options.command != "pr"
    ):
        raise UserError("--out goes with pr, verify or audit, and --branch with pr; name that command first")
    if (options.scripts or options.scenarios or options.limit or options.pretend_gpu) and options.command != "audit":
        raise UserError("--script, --scenario, --limit and --pretend-gpu go with audit; name that command first")
    if options.upstream_path and not (options.file or options.scripts):
        raise UserError("--as names the original of a --file; give that too")
    if options.file and (options.pin or options.ref or options.source) and options.command != "audit":
        raise UserError("--file is patched as it stands; leave out --pin, --ref and --source")
    return options


def main(arguments: Sequence[str] | None = None) -> int:
    # Syntax trees are a great many objects and little garbage. Collecting them, also at exit, takes a fifth of the time.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    try:
        options = _parse(arguments)
        status: int = import_module(f"diffmend.commands.{options.command}").run(options)
        return status
    except (UserError, Conflict) as error:
        output.note(f"error: {error}")
    except BrokenPipeError:
        # Python would report the closed pipe once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        output.note(f"error: {error}; mend that and run the command again")
    except KeyboardInterrupt:
        output.note("Interrupted; the next command picks up from here.")
        return 130
    return 2
