"""`diffmend scan` finds the user's scripts and commands, reports their faults, and with `--fix` mends them."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Callable

from diffmend.cli import output, scan_documents, scan_report, shared, subjects
from diffmend.cli.diff import diff_of
from diffmend.cli.scan_report import Result
from diffmend.errors import Conflict, UserError, quoted, unknown
from diffmend.launches import Launch, launches_in, typed_launches
from diffmend.patchfile import Target
from diffmend.scan import Subject, Survey, files_in
from diffmend.workspace import Tree


def run(args: Namespace) -> int:
    _refuse_clashing_options(args)
    subject = _subject(args)
    targets = _targets(args, subject.original)
    selection = shared.selection_for(args, targets)
    # Everything is scanned before anything is fixed, so that a wrong command changes nothing.
    survey = Survey(subject, targets, selection)
    if selection.only:
        output.note("note: with --only, the faults of other patches were not looked for")
    if args.diff:
        return _show_diff(survey)

    result = Result(survey, len(subject.files))
    status = 0
    if args.strict and _has_conflict(survey):
        output.note("note: nothing was changed, since --strict was given and a fix does not fit")
        status = 1
    elif args.fix:
        status = _fix(result, args)
        if result.fixed:
            result.survey = Survey(subject, targets, selection)
    if args.sarif:
        output.document(scan_documents.as_sarif(result.survey))
    elif args.json:
        output.document(scan_documents.as_json(result, args.fix))
    else:
        scan_report.show(result)
    return status or int(any(script.findings for script in result.survey.reported))


def _refuse_clashing_options(args: Namespace) -> None:
    if args.strict and not args.fix:
        raise UserError("--strict keeps --fix from writing where a fix does not fit; give both, or neither")
    forms = [f"--{name}" for name in ("json", "sarif", "diff") if getattr(args, name)]
    if len(forms) > 1:
        raise UserError(f"{forms[0]} and {forms[1]} both print the result; choose one")
    if args.diff and args.fix:
        raise UserError("--diff shows what --fix would write, and writes nothing; choose one")


def _subject(args: Namespace) -> Subject:
    paths = [*subjects.paths_of(args), *filter(None, [args.file, args.checkout])]
    original = Path(args.original).as_posix() if args.original else None
    if args.words:
        subject = Subject([], [] if paths else typed_launches(args.words), [], original)
        if not subject.asked:
            raise UserError(
                "after -- comes a command with its script, such as `python train.py --seed 1`, and no PATH"
            )
    else:
        listing = files_in(paths or [Path()], args.settings.excludes)
        subject = Subject(
            listing.python, _asked_in(listing.named_launch_files), _in(listing.found_launch_files), original
        )
    for launch in (*subject.asked, *subject.found):
        output.hide_too(launch.secrets)
    subject = _without_excluded(subject, args.settings.excludes)
    if original and len({*subject.files, *(launch.script for launch in subject.asked)}) != 1:
        raise UserError("--as names the original of one script; give just that one")
    return subject


def _without_excluded(subject: Subject, is_excluded: Callable[[Path], bool]) -> Subject:
    """A script that the project excludes is left alone, whichever command starts it."""
    asked = []
    for launch in subject.asked:
        if launch.script and is_excluded(launch.script):
            launch = launch._replace(script=None, problem=f"diffmend.ini excludes {scan_report.shown(launch.script)}")
        asked.append(launch)
    found = [launch for launch in subject.found if not (launch.script and is_excluded(launch.script))]
    return subject._replace(asked=asked, found=found)


def _in(files: list[Path]) -> list[Launch]:
    launches = []
    for file in files:
        launches += launches_in(file)
    return launches


def _asked_in(files: list[Path]) -> list[Launch]:
    """A launch file that the user names is never passed over in silence."""
    launches = []
    for file in files:
        launches += launches_in(file) or [Launch.of_problem(file, "no command in it starts a Python script")]
    return launches


def _targets(args: Namespace, original: str | None) -> list[Target]:
    targets = shared.targets_of(args)
    if not original:
        return targets
    owners = [target for target in targets if target.paths_ending_in(original)]
    if not owners:
        paths = []
        for target in targets:
            paths += target.paths
        raise UserError(unknown("upstream file", original, paths))
    return owners


def _has_conflict(survey: Survey) -> bool:
    plans = [mending.plan() for mending in survey.mendings.values()]
    return any(plan and plan.conflicts for plan in plans)


def _show_diff(survey: Survey) -> int:
    for mending in survey.mendings.values():
        plan = mending.plan()
        if plan:
            output.raw(diff_of(plan, from_here=True))
            for unit in plan.conflicts:
                output.note(f"conflict: {unit.patch.name}: {unit.detail}")
    for file, reason, _ in survey.unchecked:
        output.note(f"note: {file} is not checked: {reason}")
    return int(any(script.findings for script in survey.reported))


def _fix(result: Result, args: Namespace) -> int:
    """Return the exit status that a failure calls for, or 0."""
    status, places = 0, []
    result.unmet = result.survey.unmet
    for mending in result.survey.mendings.values():
        try:
            fixed = mending.fix()
        except (UserError, Conflict, OSError) as error:  # the fixes of other scripts still have to be reported
            output.note(f"error: {error}")
            status = 2
            continue
        result.fixed.update(fixed)
        if fixed:
            places.append(_as_argument(mending.file_set.tree))
    if places:
        result.revert_command = f"{output.program()} revert {' '.join(places)}{shared.catalog_options(args)}"
    return status


def _as_argument(tree: Tree) -> str:
    path = scan_report.shown(tree.shown / tree.single.name if tree.single else tree.shown)
    return quoted(f"./{path}" if path.startswith("-") else path)  # which would read as an option
