"""The options that several commands have, and the values that they stand for."""

from __future__ import annotations

import argparse
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any, Sequence

from diffmend.cli import output
from diffmend.errors import UserError, quoted, unknown
from diffmend.patchfile import Catalog, Target
from diffmend.planning import Selection, identify
from diffmend.workspace import Origin, Tree


def path(text: str) -> Path:
    if not text:
        raise argparse.ArgumentTypeError("the path is empty")  # an unset shell variable must not mean "here"
    return Path(os.path.expanduser(text))


SEVERAL: Any = {"nargs": "+", "action": "extend", "default": [], "metavar": "NAME"}
_PATHS: Any = {"type": path, "action": "append", "default": []}
_OPTIONS: dict[str, dict[str, Any]] = {
    "target": {"metavar": "NAME", "help": "the upstream project; `list` shows them"},
    "checkout": {"type": path, "metavar": "DIR", "help": "your clone or fork; default upstream/NAME"},
    "file": {"type": path, "metavar": "PATH", "help": "one copied or renamed script"},
    "as": {"dest": "original", "metavar": "UPSTREAM_PATH", "help": "the upstream file that the script is a copy of"},
    "pin": {"metavar": "LABEL", "help": "another pin of the target"},
    "ref": {"help": "any commit, tag or branch"},
    "source": {"metavar": "URL", "help": "fetch from this URL or path; the pin is still checked"},
    "only": dict(SEVERAL, help="just these patches, topics or globs, and what goes with them"),
    "skip": dict(SEVERAL, help="leave these out"),
    "with": dict(SEVERAL, dest="extra", help="add these optional patches; `guards` means all that only diagnose"),
    "strict": {"action": "store_true", "help": "do nothing unless every patch fits"},
    "python": {"metavar": "PATH", "help": "your training environment's Python; default: this one"},
    "json": {"action": "store_true", "help": "print the result as JSON"},
    "verbose": {"action": "store_true", "help": "list every patch, file and conflict"},
    "patches": dict(_PATHS, metavar="DIR", help="also read DIR/TARGET/TOPIC/*.patch"),
    "pins": dict(_PATHS, metavar="FILE", help="also read these pins"),
}
PLANNING = "checkout file as pin ref source only skip with pins"
EVERY = " ".join(_OPTIONS)


def add(parser: ArgumentParser, names: str) -> None:
    """Adds `--target`, `--patches` and the named options. The others cannot be given, and keep their defaults."""
    taken = {"target", "patches", *names.split()}
    groups = {}
    for pair in (("checkout", "file"), ("pin", "ref")):
        if taken.issuperset(pair):
            groups.update(dict.fromkeys(pair, parser.add_mutually_exclusive_group()))
    for name, settings in _OPTIONS.items():
        if name in taken:
            groups.get(name, parser).add_argument(f"--{name}", **settings)
        else:
            parser.set_defaults(**{settings.get("dest", name): settings.get("default")})


def target_of(name: str | None, patch_folders: Sequence[Path], pin_files: Sequence[Path] = ()) -> Target:
    catalog = Catalog(patch_folders, pin_files)
    if name is None:
        raise UserError(f"name a target with --target: {', '.join(catalog.names)}")
    target = catalog.target(name)
    for other in sorted({pin.target for pin in catalog.pins.values()}.difference(catalog.folders)):
        output.note(f"note: a pin is not used: {unknown('target', other, catalog.names)}")
    for folder in patch_folders:
        if all(own.parent != folder for own in catalog.folders[target.name.lower()]):
            output.note(f"note: --patches {folder} has no folder {target.name}, so none of its patches is used")
    return target


def selection_of(*lists: Sequence[str]) -> Selection:
    return Selection(*([name for word in words for name in word.split(",") if name] or words for words in lists))


def subject_of(args: Namespace) -> tuple[Target, Tree | Origin, Selection]:
    """What the options of `PLANNING` say: the target, one script or else a checkout, and the patches."""
    if args.original and not args.file:
        raise UserError("--as names the original of a --file; give that too")
    if args.file and (args.pin or args.ref or args.source):
        raise UserError("--file is patched as it stands; leave out --pin, --ref and --source")
    target = target_of(args.target, args.patches, args.pins)
    origin = Origin(args.checkout, args.pin, args.ref, args.source)
    where = identify(args.file, args.original, target) if args.file else origin
    return target, where, selection_of(args.only, args.skip, args.extra)


def respelt(patch_folders: Sequence[Path], pin_files: Sequence[Path]) -> str:
    """The options that another command needs to see the same patches and pins."""
    given = [*(("patches", each) for each in patch_folders), *(("pins", each) for each in pin_files)]
    return "".join(f" --{flag} {quoted(each)}" for flag, each in given)
