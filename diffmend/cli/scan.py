"""Finds your training scripts, and lists their known faults, or those that one command meets.
It needs no target and no network, runs none of your code, and writes nothing without --fix.

example:
  diffmend scan
  diffmend scan -- accelerate launch train.py --with_prior_preservation --train_batch_size 2
"""

from __future__ import annotations

import os
import re
from argparse import Namespace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.cli import output, scan_report, shared
from diffmend.cli.scan_report import Result
from diffmend.errors import Conflict, UserError, quoted, unknown
from diffmend.matching import PENDING
from diffmend.patchfile import Catalog, Target
from diffmend.planning import Plan
from diffmend.scan import Group, Script, Unchecked, patches_for, python_files, scripts_in, sort_out, values_of
from diffmend.system.launcher import script_at, split
from diffmend.workspace import interrupted, writing

USAGE = "[PATH...] [options] [-- COMMAND]"
SHARED = "checkout file as skip strict json"
OWN = {
    "--fix": {"action": "store_true", "help": "apply the fixes that fit; with a COMMAND, only those for its faults"},
    "--sarif": {"action": "store_true", "help": "print the result as SARIF 2.1.0"},
}


class _Scan(NamedTuple):
    """What was found in one group of files."""

    group: Group
    scripts: list[Script]
    wanted: set[str] | None = None  # the patches that --fix selects for a command; without one, all
    unmet: frozenset[str] = frozenset()  # those of the faults that the command does not meet


def run(args: Namespace) -> int:
    if args.strict and not args.fix:
        raise UserError("--strict keeps --fix from writing where a fix does not fit; give both, or neither")
    if args.json and args.sarif:
        raise UserError("--json and --sarif both print the result; choose one")
    if args.only or args.extra:
        raise UserError("scan looks for every fault; leave some out with --skip, or choose patches with apply")
    if "" in args.paths:
        raise UserError("a PATH is empty; leave it out to scan this folder")
    words = split(args.words[0]) if len(args.words) == 1 and not os.path.isfile(args.words[0]) else args.words
    paths = [*map(shared.path, args.paths), *filter(None, [args.file, args.checkout])]
    at = script_at(words)
    if args.words and (at is None or paths):
        raise UserError("after -- comes a command with its script, such as `python train.py --seed 1`, and no PATH")
    files = python_files([shared.path(words[at])] if at is not None else paths or [Path()])
    if args.original and len(files) != 1:
        raise UserError("--as names the original of one script; give just that one")
    original = args.original and Path(args.original).as_posix()
    targets = _targets(args.target, args.patches, original)
    skip = _skipped(shared.selection_of(args.skip).only, targets)
    groups, unchecked = sort_out(files, targets, original)
    if words and not (groups or unchecked):
        unchecked.append(Unchecked(files[0], "it is no script that diffmend knows; if it is a copy of one, use --as"))
    groups = [group.with_its_modules() if words else group for group in groups]
    scans = [_scanned(group, words, unchecked) for group in groups]  # first, so that a wrong command changes nothing
    result, has_failed = Result([], unchecked, {}, [], set()), False
    is_fixing = args.fix and not (args.strict and _has_conflict(scans, skip))
    for scan in scans:
        if is_fixing and scan.scripts:
            try:
                if _fix(scan, skip, args.patches, result):
                    scan = _scanned(scan.group, words, [])
            except (UserError, Conflict, OSError) as error:  # the fixes of other scripts still have to be told of
                output.note(f"error: {error}")
                has_failed = True
            result.unmet.update(scan.unmet.difference(skip))
        for script in scan.scripts:
            findings = [each for each in script.findings if each.patch not in skip]
            result.scripts.append(script._replace(findings=findings))
    if args.fix and not is_fixing:
        output.note("note: nothing was changed, since --strict was given and a fix does not fit")
    if args.json or args.sarif:
        output.document(scan_report.as_sarif(result) if args.sarif else scan_report.as_json(result, args.fix))
    else:
        scan_report.show(result, len(files), bool(words))
    if has_failed:
        return 2
    return 1 if args.fix != is_fixing or any(script.findings for script in result.scripts) else 0


def _targets(name: str | None, patch_folders: Sequence[Path], original: str | None) -> list[Target]:
    catalog = Catalog(patch_folders)
    targets = [catalog.target(each) for each in ([name] if name else catalog.names)]
    own = [each for each in targets if any(f"/{path}".endswith(f"/{original}") for path in each.paths)]
    if original and not own:
        raise UserError(unknown("upstream file", original, [path for each in targets for path in each.paths]))
    return own or targets


def _skipped(patterns: Sequence[str], targets: Sequence[Target]) -> list[str]:
    """The patches that these names, topics and globs mean, in whichever target."""
    patches = [patch for target in targets for patch in target.patches.values()]
    spellings = [
        (word, each.name) for each in patches for word in (each.name, each.topic, f"{each.topic}/{each.name}")
    ]
    skipped = []
    for pattern in patterns:
        names = [name for word, name in spellings if fnmatchcase(word, pattern.rstrip("/"))]
        if not names:
            raise UserError(unknown("patch or topic", pattern, {word for word, _ in spellings if "/" not in word}))
        skipped += names
    return skipped


def _scanned(group: Group, words: Sequence[str], unchecked: list[Unchecked]) -> _Scan:
    """Adds the files that it cannot judge to `unchecked`."""
    if interrupted(group.tree):
        output.note(f"note: an apply or revert in {group.tree.shown} was cut off; `status` finishes it")
    try:
        plan = group.plan()
    except UserError as error:
        unchecked += [Unchecked(file, str(error)) for file in group.files.values()]
        return _Scan(group, [])
    if not plan:
        return _Scan(group, [Script(file, group.target.name, path, []) for path, file in group.files.items()])
    readable, at = _readable(group, plan, unchecked), script_at(words)
    if at is None:
        return _Scan(group, scripts_in(plan, readable))
    origin, name = next(iter(group.files.items()))
    file = plan.files.get(origin) if origin in readable else None
    if not (file and file.base):
        return _Scan(group, [])
    if plan.missing_requirements:
        others = ", ".join(plan.missing_requirements)
        output.note(f"note: {name} is checked alone, without {others}; scan their folder too")
    values = {**values_of(file.base, words[:at], words[at + 1 :]), "script": origin.rpartition("/")[2]}
    wanted = patches_for(plan, readable, values)
    faults = {finding.patch for script in scripts_in(plan, readable) for finding in script.findings}
    return _Scan(group, scripts_in(plan, readable, values), wanted, frozenset(faults - wanted))


def _has_conflict(scans: Sequence[_Scan], skip: Sequence[str]) -> bool:
    plans = (scan.group.plan(skip, scan.wanted) for scan in scans if scan.scripts)
    return any(plan and plan.conflicts for plan in plans)


def _readable(group: Group, plan: Plan, unchecked: list[Unchecked]) -> dict[str, Path]:
    """Moves the other files to `unchecked`."""
    readable, doubtful = dict(group.files), {path for unit in plan.conflicts for path in unit.paths}
    for path in sorted(doubtful.intersection(group.files)):
        try:
            file = plan.files.get(path)
            if file and file.base:
                file.base.compile()
        except Conflict as conflict:
            unchecked.append(Unchecked(readable.pop(path), str(conflict)))
    return readable


def _fix(scan: _Scan, skip: Sequence[str], patch_folders: Sequence[Path], result: Result) -> bool:
    """Whether it wrote. A fix may require one in a file that was not scanned, which is then named too."""
    group, tree = scan.group, scan.group.tree
    with writing(tree) as writer:
        plan = group.plan(skip, scan.wanted)
        if not (plan and plan.writes):
            return False
        writer.commit(plan.writes, plan.record)
    for unit in (unit for unit in plan.units if unit.goes_in):
        for path in (path for path in unit.paths if unit.fits[path].state == PENDING):
            result.fixed.setdefault(group.files.get(path, tree.shown / path), []).append(unit.patch.name)
    place = str(tree.shown / tree.only[0] if tree.only else tree.shown)
    where = f"{'--file' if tree.only else '--checkout'} {quoted(re.sub('^-', './-', place))}"
    result.undoing.append(
        f"{output.program()} revert --target {group.target.name} {where}{shared.respelt(patch_folders, ())}"
    )
    return True
