"""Works out what `revert` would do, and writes nothing.

A revert takes its edits from the record, and matches no patch again. So it also takes out fixes that this release does
not know. It refuses where that would lose an edit of the user's, or leave a fix without one that it requires.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from diffmend.errors import Conflict, quoted
from diffmend.matching import APPLIED, fit
from diffmend.patchfile import Target
from diffmend.planning.plan import Plan
from diffmend.planning.rewritten import check_revert
from diffmend.planning.selection import Part, Selection, names_of, parts_in, reach, requirements_of
from diffmend.syntax.edits import Edit
from diffmend.syntax.source import Source
from diffmend.system.notices import log
from diffmend.workspace import RECORD, File, Files, Record, Tree, Write, read_record


class Reversal(NamedTuple):
    names: list[str]
    writes: list[Write]
    record: Record


def plan_revert(target: Target, tree: Tree, selection: Selection) -> Reversal:
    """Raise Conflict if the revert would harm the user's code."""
    files = Files(tree, target)
    leaving = selection.to_revert(target, files.recorded)
    changes = _without(files, leaving)
    taken = parts_in({file.upstream_path: file.digests for file in changes}) & leaving
    unrecorded = _unrecorded(target, files, leaving)
    if unrecorded and not taken:
        raise Conflict(_no_record(unrecorded, tree))
    # What the owner had changed before our fixes went in did without them then, and so may stay without them.
    later = {part for part in unrecorded if not _was_in_before(target, files, part)}
    if reach(later, requirements_of(target)) & taken:
        raise Conflict(_no_record(later, tree))
    _refuse_to_break_other_files(target, tree, taken)
    if later:
        log.info(f"note: {_no_record(later, tree)}")
    if unrecorded - later:
        names = ", ".join(sorted(names_of(unrecorded - later)))
        log.info(f"note: your own files had the change of {names} before they were patched, so it stays")
    _note_missing(files, leaving - taken)
    writes, record = files.rewritten(changes, {})
    return Reversal(sorted(names_of(taken)), writes, record)


def _without(files: Files, leaving: set[Part]) -> dict[File, list[Edit]]:
    """Return the edits that each recorded file keeps when these patches leave."""
    changes = {}
    for path, recorded in files.recorded.items():
        names = {name for name in recorded if (name, path) in leaving}
        file = files.get(path) if names else None
        if file is None:
            continue
        for name in sorted(names.intersection(file.touched)):
            advice = f"nothing was changed. Undo that edit, or keep the fix with --skip {name}"
            raise Conflict(f"{file.name}:{file.touched[name]}: the lines of {name} were edited; {advice}")
        if names.intersection(file.digests):
            changes[file] = file.edits_with(names)
            check_revert(file, changes[file])
    return changes


def _unrecorded(target: Target, files: Files, leaving: set[Part]) -> set[Part]:
    """Return the leaving parts that are in their file without a record, as in a clone of a patched fork."""
    names = sorted(names_of(leaving).intersection(target.patches) - files.recorded_patches)
    if not names:
        return set()
    applied: set[Part] = set()
    for unit in Plan(target, files.tree, Selection(only=names)).units:
        if unit.state == APPLIED and unit.patch.name in names:
            applied.update((unit.patch.name, path) for path in unit.paths)
    return leaving & applied


def _was_in_before(target: Target, files: Files, part: Part) -> bool:
    """Whether the file had this unrecorded fix before it was patched. A file without a record is as the owner left it."""
    name, path = part
    file = files.get(path)
    if not (file and file.before):
        return not _has_record_beside(files.tree, path)
    return fit(target.patches[name].files[path], Source(file.name, file.before)).state == APPLIED


def _has_record_beside(tree: Tree, upstream_path: str) -> bool:
    """`--file` on one script of a checkout leaves its record in the script's folder."""
    path = Path(tree.name_for(upstream_path) or upstream_path)
    return path.parent != Path() and path.name in read_record(Tree(tree.root / path.parent))


def _refuse_to_break_other_files(target: Target, tree: Tree, taken: set[Part]) -> None:
    """`--file` may name one file of a patched checkout, whose other files have fixes that require those in this one."""
    if not tree.single or tree.single.name != tree.single.upstream_path:
        return
    recorded = parts_in(Files(Tree(tree.root), target).recorded)
    others = {(name, path) for name, path in recorded if path != tree.single.upstream_path}
    needed = sorted(names_of(reach(others, requirements_of(target, others)) & taken))
    if needed:
        raise Conflict(
            f"the record is in {tree.shown / RECORD}, and fixes in other files of that checkout need {', '.join(needed)}; "
            f"nothing was changed. Revert with --checkout {quoted(tree.shown)}"
        )


def _no_record(parts: set[Part], tree: Tree) -> str:
    names = ", ".join(sorted(names_of(parts)))
    for path in sorted(path for _, path in parts):
        if _has_record_beside(tree, path):
            file = quoted(tree.shown / path)
            return f"cannot revert {names} here: their record lies beside the file; revert with --file {file}"
    return (
        f"cannot revert {names}: there is no record of the text before, as in a clone of a patched fork; "
        "restore the files from your version control"
    )


def _note_missing(files: Files, parts: set[Part]) -> None:
    paths = sorted({path for name, path in parts if name in files.recorded.get(path, ())})
    if paths:
        more = f" and {len(paths) - 1} more" if len(paths) > 1 else ""
        log.info(
            f"note: recorded fixes are not in {files.tree.name_for(paths[0])}{more} now, as after `git stash`; their record "
            f"stays. If they are gone for good, delete {files.tree.shown / RECORD} once all else is reverted"
        )
