"""`diffmend revert` takes the recorded fixes out, and keeps the user's own edits."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import output, report, shared, subjects
from diffmend.errors import Conflict
from diffmend.patchfile import Target
from diffmend.planning import Reversal, Selection, plan_revert
from diffmend.workspace import Tree, existing_tree, with_its_record, writing


def run(args: Namespace) -> int:
    # The selection is checked later, since it may name patches that only the record knows. diffmend.ini has no say.
    selection = shared.selection_of(args)
    if subjects.takes_paths(args):
        found = subjects.patched_under(args)
        selection.check(shared.targets_of(args), subjects.recorded_patches(found))
        jobs = [(*subject, subjects.selection_within(selection, subject)) for subject in found]
    else:
        target = shared.target_of(args)
        jobs = [(target, existing_tree(target, shared.place_of(args, target)), selection)]
    results = [_revert(target, with_its_record(tree), own, args) for target, tree, own in jobs if own]
    subjects.print_documents(args, results)
    if not args.json and not any(result["reverted"] or result["detail"] for result in results):
        output.say("Nothing to revert.")
    return int(any(result["detail"] for result in results))


def _revert(target: Target, tree: Tree, selection: Selection, args: Namespace) -> dict[str, object]:
    reversal, refusal = Reversal([], [], {}), ""
    with writing(tree) as writer:
        try:
            reversal = plan_revert(target, tree, selection)
        except Conflict as conflict:
            refusal = str(conflict)
        else:
            writer.commit(reversal.writes, reversal.record)
    changed = sorted(write.name for write in reversal.writes)
    if reversal.names and not args.json:
        paths = [(tree.shown / name).as_posix() for name in changed] if subjects.takes_paths(args) else changed
        output.say(f"Reverted {', '.join(reversal.names)}\n{report.changed(paths, args.verbose)}")
    if refusal:
        output.note(f"conflict: {refusal}")
    fields = {"reverted": reversal.names, "changed": changed, "detail": refusal}
    return {"target": target.name, "checkout": str(tree.shown), **fields}
