"""Takes the fixes out, byte for byte, and keeps your own edits.

example:
  diffmend revert --target diffusers --checkout ~/diffusers --only sdxl-vae
"""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import output, report, shared
from diffmend.errors import Conflict
from diffmend.planning import Reversal, plan_revert
from diffmend.workspace import existing_tree, with_its_record, writing

SHARED = "checkout file as only skip pins json verbose"


def run(args: Namespace) -> int:
    target, where, selection = shared.subject_of(args)
    tree = with_its_record(existing_tree(target, where))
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
