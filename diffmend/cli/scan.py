"""`diffmend scan` finds the user's scripts, reports their faults, and with `--fix` mends them."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path

from diffmend.cli import commands, output, scan_report, shared
from diffmend.cli.scan_report import Result
from diffmend.errors import Conflict, UserError, quoted, unknown
from diffmend.patchfile import Catalog, Target
from diffmend.scan import FileSet, Scan, Unchecked, python_files, sort_out
from diffmend.system.launcher import Command, script_at, split


def run(args: Namespace) -> int:
    if args.strict and not args.fix:
        raise UserError("--strict keeps --fix from writing where a fix does not fit; give both, or neither")
    if args.json and args.sarif:
        raise UserError("--json and --sarif both print the result; choose one")
    files, command = _what_to_scan(args)
    original = Path(args.original).as_posix() if args.original else None
    targets = _targets(args, original)
    selection = shared.selection_of(args)
    selection.check(targets)

    file_sets, unchecked = sort_out(files, targets, original)
    if command:
        file_sets = [file_set.with_its_modules() for file_set in file_sets]
        if not (file_sets or unchecked):
            reason = "it is no script that diffmend knows; if it is a copy of one, use --as"
            unchecked.append(Unchecked(files[0], reason))
    # Everything is scanned before anything is fixed, so that a wrong command changes nothing.
    scans = [Scan(file_set, selection, command) for file_set in file_sets]
    is_held_by_strict = args.strict and any(scan.has_conflict() for scan in scans)

    result = Result([], unchecked, {}, [], set())
    has_failed = False
    for scan in scans:
        result.unchecked.extend(scan.unchecked)
        if args.fix and not is_held_by_strict and scan.scripts:
            result.unmet.update(scan.unmet)
            try:
                fixed = scan.fix()
                if fixed:
                    result.fixed.update(fixed)
                    result.revert_commands.append(_revert_command(scan.file_set, args))
                    scan = Scan(scan.file_set, selection, command)
            except (UserError, Conflict, OSError) as error:  # the fixes of other scripts still have to be reported
                output.note(f"error: {error}")
                has_failed = True
        result.scripts.extend(scan.scripts)

    if is_held_by_strict:
        output.note("note: nothing was changed, since --strict was given and a fix does not fit")
    if selection.only:
        output.note("note: with --only, the faults of other patches were not looked for")
    if args.sarif:
        output.document(scan_report.as_sarif(result))
    elif args.json:
        output.document(scan_report.as_json(result, args.fix))
    else:
        scan_report.show(result, len(files), bool(command))
    if has_failed:
        return 2
    return 1 if is_held_by_strict or any(script.findings for script in result.scripts) else 0


def _what_to_scan(args: Namespace) -> tuple[list[Path], Command | None]:
    if "" in args.paths:
        raise UserError("a PATH is empty; leave it out to scan this folder")
    paths = [commands.path(path) for path in args.paths]
    paths += filter(None, [args.file, args.checkout])
    command = None
    if args.words:
        is_quoted = len(args.words) == 1 and not os.path.isfile(args.words[0])
        words = split(args.words[0]) if is_quoted else args.words
        at = script_at(words)
        if at is None or paths:
            raise UserError(
                "after -- comes a command with its script, such as `python train.py --seed 1`, and no PATH"
            )
        command = Command(words[:at], words[at], words[at + 1 :])
        paths = [commands.path(words[at])]
    files = python_files(paths or [Path()])
    if args.original and len(files) != 1:
        raise UserError("--as names the original of one script; give just that one")
    return files, command


def _targets(args: Namespace, original: str | None) -> list[Target]:
    catalog = Catalog(args.patches, args.pins)
    names = [args.target] if args.target else catalog.names
    targets = [catalog.target(name) for name in names]
    if not original:
        return targets
    owners = [target for target in targets if target.paths_ending_in(original)]
    if not owners:
        paths = []
        for target in targets:
            paths += target.paths
        raise UserError(unknown("upstream file", original, paths))
    return owners


def _revert_command(file_set: FileSet, args: Namespace) -> str:
    tree = file_set.tree
    flag, path = "--checkout", str(tree.shown)
    if tree.single:
        flag, path = "--file", str(tree.shown / tree.single.name)
    if path.startswith("-"):  # which would read as an option
        path = f"./{path}"
    options = shared.catalog_options(args)
    return f"{output.program()} revert --target {file_set.target.name} {flag} {quoted(path)}{options}"
