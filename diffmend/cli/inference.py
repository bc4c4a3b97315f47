"""Works out the target of a command that was given no `--target`, from the files that it names, as `scan` does."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Sequence

from diffmend.cli import commands
from diffmend.patchfile import Target
from diffmend.scan import sort_out
from diffmend.system.launcher import script_at, split


def inferred_target(args: Namespace, targets: Sequence[Target]) -> Target | None:
    """Return the one target that the script or the checkout of these options belongs to."""
    original = Path(args.original).as_posix() if args.original else None
    scripts = [path for path in _scripts_named(args) if path.is_file()]
    if original:
        found = [target for target in targets if target.paths_ending_in(original)]
    elif args.checkout and args.checkout.is_dir():
        found = [target for target in targets if any((args.checkout / path).is_file() for path in target.paths)]
    else:
        file_sets, _ = sort_out(scripts, targets)
        found = list({file_set.target.name: file_set.target for file_set in file_sets}.values())
    return found[0] if len(found) == 1 else None


def _scripts_named(args: Namespace) -> list[Path]:
    words = split(args.words[0]) if len(args.words) == 1 else args.words
    at = script_at(words)
    names = [args.file, *(args.scripts or ()), None if at is None else words[at]]
    return [commands.path(str(name)) for name in names if name]
