"""Finds your training scripts, and lists their known faults, or those that one command meets.
It needs no target and no network, runs none of your code, and writes nothing without --fix.

example:
  diffmend scan
  diffmend scan -- accelerate launch train.py --with_prior_preservation --train_batch_size 2
"""

from __future__ import annotations

import shlex
from argparse import Namespace
from pathlib import Path
from typing import Mapping, Sequence

from diffmend.cli import output, scan_report, shared
from diffmend.errors import Conflict, UserError, quoted, unknown
from diffmend.patchfile import Catalog, Target
from diffmend.planning import Plan
from diffmend.scan import Group, Script, Unchecked, python_files, scripts_in, sort_out, values_of
from diffmend.system.launcher import script_at
from diffmend.workspace import interrupted, writing

USAGE = "[PATH...] [options] [-- COMMAND]"
SHARED = "as skip json"
OWN = {
    "--fix": {"action": "store_true", "help": "apply every fix that fits; `revert` takes them out"},
    "--sarif": {"action": "store_true", "help": "print the result as SARIF 2.1.0"},
}


def run(args: Namespace) -> int:
    if args.json and args.sarif:
        raise UserError("--json and --sarif both print the result; choose one")
    if args.only or args.extra:
        raise UserError("scan looks for every fault; leave some out with --skip, or choose patches with apply")
    words = shlex.split(args.words[0]) if len(args.words) == 1 and not Path(args.words[0]).is_file() else args.words
    paths = [*map(Path, args.paths), *filter(None, [args.file, args.checkout])]
    at = script_at(words)
    if words and (at is None or paths):
        raise UserError("after -- comes a command with its script, such as `python train.py --seed 1`, and no PATH")
    files = python_files([Path(words[at]).expanduser()] if at is not None else paths or [Path()])
    if args.original and len(files) != 1:
        raise UserError("--as names the original of one script; give just that one")
    targets = _targets(args.target, args.patches, args.original)
    (skip,) = shared.selection_of(args.skip)[:1]
    names = {name for target in targets for name in target.patches}
    for name in set(skip) - names:
        raise UserError(unknown("patch", name, names))
    groups, unchecked = sort_out(files, targets, args.original)
    if words and not (groups or unchecked):
        unchecked.append(Unchecked(files[0], "it is no script that diffmend knows; if it is a copy of one, use --as"))
    scripts: list[Script] = []
    fixed: list[tuple[Script, str]] = []
    for group in groups:
        group = _with_its_modules(group) if words else group
        plan = group.plan(skip)
        readable = _readable(group, plan, unchecked)
        values = _values(plan, next(iter(group.files)), words, at) if plan and at is not None and readable else None
        found = scripts_in(plan, readable, values) if plan else []
        if args.fix and plan and plan.writes:
            with writing(group.tree) as writer:
                plan = group.plan(skip) or plan  # anew, under the lock
                writer.commit(plan.writes, plan.record)
            fixed += [(script, _undoing(group, args.patches)) for script in found]
            found = scripts_in(group.plan(skip) or plan, readable, values)
        elif interrupted(group.tree):
            output.note(f"note: an apply or revert in {group.tree.shown} was cut off; `status` finishes it")
        scripts += found
    if args.json or args.sarif:
        output.document((scan_report.as_sarif if args.sarif else scan_report.as_json)(scripts, unchecked, fixed))
    else:
        scan_report.show(scripts, unchecked, fixed, len(files), bool(words))
    return int(any(script.findings for script in scripts))


def _targets(name: str | None, patch_folders: Sequence[Path], original: str | None) -> list[Target]:
    catalog = Catalog(patch_folders)
    targets = [catalog.target(each) for each in ([name] if name else catalog.names)]
    own = [each for each in targets if any(f"/{path}".endswith(f"/{original}") for path in each.paths)]
    if original and not own:
        raise UserError(unknown("upstream file", original, [path for each in targets for path in each.paths]))
    return own or targets


def _with_its_modules(group: Group) -> Group:
    """A command also meets the faults of what its script imports, but not those of sibling scripts."""
    shared_files = (path for patch in group.target.patches.values() if not patch.per_script for path in patch.files)
    others = {path: group.tree.shown / path for path in shared_files if (group.tree.root / path).is_file()}
    return group if group.tree.only else group._replace(files={**group.files, **others, **group.files})


def _readable(group: Group, plan: Plan | None, unchecked: list[Unchecked]) -> dict[str, Path]:
    """Moves the other files to `unchecked`."""
    readable, doubtful = dict(group.files), {path for unit in plan.conflicts for path in unit.paths} if plan else set()
    for path in sorted(doubtful.intersection(group.files)):
        try:
            file = plan and plan.files.get(path)
            if file and file.base:
                file.base.compile()
        except Conflict as conflict:
            unchecked.append(Unchecked(readable.pop(path), str(conflict)))
    return readable


def _values(plan: Plan, origin: str, words: Sequence[str], at: int) -> Mapping[str, object]:
    file = plan.files.get(origin)
    flags = values_of(file.base, words[:at], words[at + 1 :]) if file and file.base else {}
    return {**flags, "script": origin.rpartition("/")[2]}


def _undoing(group: Group, patch_folders: Sequence[Path]) -> str:
    tree = group.tree
    where = f"--file {quoted(tree.shown / tree.only[0])}" if tree.only else f"--checkout {quoted(tree.shown)}"
    return f"{output.program()} revert --target {group.target.name} {where}{shared.respelt(patch_folders, ())}"
