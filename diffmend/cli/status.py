"""Shows each patch's state, the worst faults first, and changes nothing.

example:
  diffmend status --target diffusers --checkout ~/diffusers
"""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import fields, output, report, shared
from diffmend.planning import Plan, edited_in
from diffmend.workspace import viewed_tree

SHARED = f"{shared.PLANNING} json verbose"


def run(args: Namespace) -> int:
    target, where, selection = shared.subject_of(args)
    options = shared.respelt(args.patches, args.pins)
    with viewed_tree(target, where) as tree:
        plan = Plan(target, tree, selection)
    if args.json:
        output.document(fields.of_plan(plan, options=options))
    else:
        report.show(plan, args.verbose)
        report.show_edited(plan, edited_in(plan), options, args.verbose)
    report.show_conflicts(plan, whole=args.verbose or args.json)
    for name in sorted(plan.files.recorded_patches - set(target.patches)):
        output.note(
            f"note: {name} was applied here, but is not among these patches; `revert --only {name}` takes it out"
        )
    return 1 if plan.conflicts else 0
