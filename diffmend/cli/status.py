"""`diffmend status` shows the state of each selected patch, and changes nothing."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import fields, output, report, shared
from diffmend.planning import Plan, edited_in
from diffmend.workspace import viewed_tree


def run(args: Namespace) -> int:
    target, place, selection = shared.subject_of(args)
    options = shared.catalog_options(args)
    with viewed_tree(target, place) as tree:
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
