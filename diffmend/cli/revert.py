"""`diffmend revert` takes the recorded fixes out, and keeps the user's own edits."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import output, report, shared
from diffmend.errors import Conflict
from diffmend.planning import Reversal, plan_revert
from diffmend.workspace import existing_tree, with_its_record, writing


def run(args: Namespace) -> int:
    target = shared.target_of(args)
    selection = shared.selection_of(args)  # it is checked later, since it may name patches that only the record knows
    tree = with_its_record(existing_tree(target, shared.place_of(args, target)))
    reversal, refusal = Reversal([], [], {}), ""
    with writing(tree) as writer:
        try:
            reversal = plan_revert(target, tree, selection)
        except Conflict as conflict:
            refusal = str(conflict)
        else:
            writer.commit(reversal.writes, reversal.record)
    changed = sorted(write.name for write in reversal.writes)
    if args.json:
        result = {"reverted": reversal.names, "changed": changed, "detail": refusal}
        output.document({"target": target.name, "checkout": str(tree.shown), **result})
    elif reversal.names:
        output.say(f"Reverted {', '.join(reversal.names)}\n{report.changed(changed, args.verbose)}")
    elif not refusal:
        output.say("Nothing to revert.")
    if refusal:
        output.note(f"conflict: {refusal}")
    return 1 if refusal else 0
