"""`diffmend rebase` writes a new script: the pinned one, with the user's edits of an old copy and with our fixes."""

from __future__ import annotations

import shutil
from argparse import Namespace
from pathlib import Path

from diffmend.cli import rebase_report, shared
from diffmend.errors import UserError
from diffmend.patchfile import Target
from diffmend.planning import Selection, identify
from diffmend.rebase import merged, origin_of, pinned_version
from diffmend.scan import FileSet, Scan, changed_flags
from diffmend.syntax.source import Source, encode
from diffmend.upstream import history_of
from diffmend.workspace import File, Files, SingleFile, Tree, with_its_record, writing


def run(args: Namespace) -> int:
    if not args.file.is_file():
        raise UserError(f"{args.file} is no file; name the copy of a script")
    new_file = _new_file(args.file, args.out)
    target = shared.target_of(args)
    selection, pin = shared.selection_for(args, [target]), target.pin(args.pin)
    file, own = _read(identify(args.file, args.original, target), target)
    history = history_of(pin, args.source)
    pinned = pinned_version(history, pin, file.upstream_path)
    origin = origin_of(own.text, history, pin, file.upstream_path)
    merge = merged(own, origin, pinned, target.version_check)

    data = encode(merge.text, file.encoding)
    new_file.parent.mkdir(parents=True, exist_ok=True)
    with new_file.open("xb") as opened:
        opened.write(data)
    shutil.copymode(args.file, new_file)

    result = rebase_report.Result(args.file, new_file, target, file.upstream_path, origin, pinned, merge.conflicts)
    if merge.conflicts:
        result.flags = changed_flags(Source(own.path, origin.text), Source(own.path, pinned.text))
    else:
        _mend(result, selection)
        result.flags = changed_flags(Source(own.path, file.text), Source(own.path, result.text))
    rebase_report.show(result, args)
    return int(bool(result.conflicts or result.findings))


def _new_file(old: Path, out: Path | None) -> Path:
    if not out:
        new = old.with_name(f"{old.stem}_rebased{old.suffix}")
    else:
        new = out if out.suffix == old.suffix and not out.is_dir() else out / old.name
    if new.exists() or new.is_symlink():
        raise UserError(
            f"{new} is there already, and rebase overwrites nothing; remove it, or name another with --out"
        )
    return new


def _read(tree: Tree, target: Target) -> tuple[File, Source]:
    """Return the user's file, and its text without our fixes."""
    assert tree.single
    path = tree.single.upstream_path
    if not path.endswith(".py"):
        raise UserError(f"rebase takes a Python script, and {tree.single.name} is a copy of {path}")
    file = Files(with_its_record(tree), target).get(path)
    if not (file and file.base):
        raise UserError(f"{tree.single.name} was added by a fix, so upstream has no version of it")
    file.base.compile()
    return file, Source(tree.single.name, file.base.text)


def _mend(result: rebase_report.Result, selection: Selection) -> None:
    """Apply our fixes to the new file, and note what a scan still finds in it."""
    tree = Tree(result.new_file.parent, SingleFile(result.new_file.name, result.path))
    file_set = FileSet(result.target, tree, {result.path: result.new_file})
    with writing(tree) as writer:
        plan = file_set.plan(selection)
        if plan:
            writer.commit(plan.writes, plan.record)
            result.fixed = [unit.patch.name for unit in plan.going_in]
    for script in Scan(file_set, selection).faults():
        result.findings += script.findings
