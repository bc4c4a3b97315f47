from __future__ import annotations

from diffmend import checkout, output, report
from diffmend.files import Files
from diffmend.options import Options
from diffmend.plan import Plan


def run(options: Options) -> int:
    target = options.load_target()
    with checkout.viewed(options, target) as tree:
        plan = Plan(target, Files(tree, target.name, target.known), options.selection)
    if options.json:
        output.document(report.as_json(plan, options=options.own_files))
    else:
        report.show_heading(plan)
        report.show(plan)
        report.show_edited(plan, options.own_files)
    report.show_conflicts(plan)
    for name in sorted(plan.files.recorded_patches - set(target.patches)):
        output.note(
            f"note: {name} was applied here, but is not among these patches; `revert --only {name}` takes it out"
        )
    return 1 if plan.conflicts else 0
