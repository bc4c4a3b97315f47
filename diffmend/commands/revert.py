from __future__ import annotations

from contextlib import suppress

from diffmend import checkout, output
from diffmend.catalog import Target
from diffmend.edits import Edit
from diffmend.errors import Conflict
from diffmend.files import File, Files
from diffmend.fit import APPLIED
from diffmend.options import Options
from diffmend.plan import Plan
from diffmend.selection import Selection, reach, requirements
from diffmend.source import Source
from diffmend.writer import writing


def run(options: Options) -> int:
    target = options.load_target()
    tree = checkout.existing(options, target)
    reverted: list[str] = []
    changed: list[str] = []
    refusal = ""
    with writing(tree) as writer:
        files = Files(tree, target.name)
        leaving = options.selection.to_revert(target, files.recorded_patches)
        try:
            changes = without(files, leaving)
            unrecorded = _unrecorded(target, files, leaving)
            reverted = sorted({name for file in changes for name in file.digests if name in leaving})
            _refuse_to_strand(target, unrecorded, reverted)
        except Conflict as conflict:
            refusal, reverted = str(conflict), []
        else:
            writes, record = files.rewritten(changes, {})
            writer.commit(writes, record)
            changed = sorted(write.name for write in writes)
            if unrecorded:
                output.note(f"note: {_no_record(unrecorded)}")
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


def without(files: Files, leaving: set[str]) -> dict[File, list[Edit]]:
    """The edits that each recorded file keeps when these patches leave."""
    changes = {}
    for path, entry in files.recorded.items():
        file = files.get(path) if leaving.intersection(entry.digests) else None
        if file is None:
            continue
        for name in sorted(leaving.intersection(file.touched)):
            advice = f"nothing was changed. Undo that edit, or keep the fix with --skip {name}"
            raise Conflict(f"{file.name}:{file.touched[name]}: the lines of {name} were edited; {advice}")
        changes[file] = file.edits_with(leaving)
        _check_still_parses(file, changes[file])
    return changes


def _check_still_parses(file: File, edits: list[Edit]) -> None:
    """The user may have written into a block that only the fix opened."""
    if (
        file.upstream_path.endswith(".py")
        and _parses(file.text_with(file.edits))
        and not _parses(file.text_with(edits))
    ):
        raise Conflict(
            f"{file.name}: your edits build on the fix, and would not parse without it; nothing was changed"
        )


def _parses(text: str) -> bool:
    with suppress(Conflict):
        Source("", text).compile()
        return True
    return False


def _unrecorded(target: Target, files: Files, leaving: set[str]) -> list[str]:
    names = sorted(leaving.intersection(target.patches) - files.recorded_patches)
    if not names:
        return []
    everything = Plan(target, files, Selection(extra=names))
    return sorted({unit.patch.name for unit in everything.units if unit.state == APPLIED and unit.patch.name in names})


def _refuse_to_strand(target: Target, unrecorded: list[str], reverted: list[str]) -> None:
    if unrecorded and (not reverted or reach(unrecorded, requirements(target)).intersection(reverted)):
        raise Conflict(_no_record(unrecorded))


def _no_record(names: list[str]) -> str:
    return (
        f"cannot revert {', '.join(names)}: there is no record of the text before, as in a clone of a patched fork; "
        "restore the files from your version control"
    )
