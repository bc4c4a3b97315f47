from __future__ import annotations

from pathlib import Path

from diffmend import checkout, output
from diffmend.catalog import Target
from diffmend.edits import Edit
from diffmend.errors import Conflict
from diffmend.files import File, Files
from diffmend.fit import APPLIED
from diffmend.options import Options
from diffmend.plan import Plan
from diffmend.record import NAME, read_record
from diffmend.rewritten import check_revert
from diffmend.selection import Part, Selection, part_requirements, reach
from diffmend.tree import Tree
from diffmend.writer import writing


def run(options: Options) -> int:
    target = options.load_target()
    tree = checkout.with_its_record(checkout.existing(options, target))
    reverted: list[str] = []
    changed: list[str] = []
    refusal = ""
    with writing(tree) as writer:
        files = Files(tree, target.name, target.known)
        leaving = options.selection.to_revert(target, files.recorded)
        try:
            changes = without(files, leaving)
            taken = {(name, file.upstream_path) for file in changes for name in file.digests} & leaving
            unrecorded = _unrecorded(target, files, leaving)
            if unrecorded and (not taken or reach(unrecorded, part_requirements(target)) & taken):
                raise Conflict(_no_record(unrecorded, tree))
            _refuse_to_strand_other_files(target, tree, taken)
        except Conflict as conflict:
            refusal = str(conflict)
        else:
            writes, record = files.rewritten(changes, {})
            writer.commit(writes, record)
            reverted, changed = sorted({name for name, _ in taken}), sorted(write.name for write in writes)
            if unrecorded:
                output.note(f"note: {_no_record(unrecorded, tree)}")
            _note_missing(files, leaving - taken)
    if options.json:
        fields = {"reverted": reverted, "changed": changed, "detail": refusal}
        output.document({"target": target.name, "checkout": str(tree.shown), **fields})
    elif reverted:
        output.say(f"Reverted {', '.join(reverted)}\n\nChanged:\n  " + "\n  ".join(changed))
    elif not refusal:
        output.say("Nothing to revert.")
    if refusal:
        output.note(f"conflict: {refusal}")
    return 1 if refusal else 0


def without(files: Files, leaving: set[Part]) -> dict[File, list[Edit]]:
    """The edits that each recorded file keeps when these patches leave."""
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
    names = sorted({name for name, _ in leaving if name in target.patches} - files.recorded_patches)
    units = Plan(target, files, Selection(only=names)).units if names else []
    return leaving & {
        (unit.patch.name, path)
        for unit in units
        for path in unit.paths
        if unit.state == APPLIED and unit.patch.name in names
    }


def _refuse_to_strand_other_files(target: Target, tree: Tree, taken: set[Part]) -> None:
    """`--file` may name one file of a patched checkout."""
    recorded = Files(Tree(tree.root), target.name).recorded if tree.only and tree.only[0] == tree.only[1] else {}
    others = {(name, path) for path, names in recorded.items() for name in names if tree.name_for(path) is None}
    needed = sorted({name for name, _ in reach(others, part_requirements(target, others)) & taken})
    if needed:
        raise Conflict(
            f"the record is in {tree.shown / NAME}, and fixes in other files of that checkout need {', '.join(needed)}; "
            f"nothing was changed. Revert with --checkout {output.quoted(tree.shown)}"
        )


def _no_record(parts: set[Part], tree: Tree) -> str:
    names = ", ".join(sorted({name for name, _ in parts}))
    for path in sorted(Path(tree.name_for(path) or path) for _, path in parts):
        if path.parent != Path() and path.name in read_record(Tree(tree.root / path.parent)):
            file = output.quoted(tree.shown / path)
            return f"cannot revert {names} here: their record lies beside the file; revert with --file {file}"
    return (
        f"cannot revert {names}: there is no record of the text before, as in a clone of a patched fork; "
        "restore the files from your version control"
    )


def _note_missing(files: Files, parts: set[Part]) -> None:
    paths = sorted({path for name, path in parts if name in files.recorded.get(path, ())})
    if paths:
        more = f" and {len(paths) - 1} more" if paths[1:] else ""
        output.note(
            f"note: recorded fixes are not in {files.tree.name_for(paths[0])}{more} now, as after `git stash`; their record "
            f"stays. If they are gone for good, delete {files.tree.shown / NAME} once all else is reverted"
        )
