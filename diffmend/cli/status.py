"""`diffmend status` shows the state of each selected patch, and changes nothing."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import fields, output, report, shared, subjects
from diffmend.planning import edited_in


def run(args: Namespace) -> int:
    options = shared.catalog_options(args)
    documents, has_conflict = [], False
    for plan in subjects.viewed_plans(args):
        if args.json:
            documents.append(fields.of_plan(plan, options=options))
        else:
            report.show(plan, args.verbose)
            report.show_edited(plan, edited_in(plan), options, args.verbose)
        report.show_conflicts(plan, whole=args.verbose or args.json)
        for name in sorted(plan.files.recorded_patches - set(plan.target.patches)):
            advice = f"`revert --only {name}` takes it out"
            output.note(f"note: {name} was applied here, but is not among these patches; {advice}")
        has_conflict = has_conflict or bool(plan.conflicts)
    subjects.print_documents(args, documents)
    return int(has_conflict)
