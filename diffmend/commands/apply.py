from __future__ import annotations

from diffmend import checkout, output, report
from diffmend.copies import unpatched_copies
from diffmend.files import Files
from diffmend.fit import ABSENT
from diffmend.options import Options
from diffmend.plan import Plan
from diffmend.writer import writing


def run(options: Options) -> int:
    target = options.load_target()
    options.selection.to_apply(target)  # a misspelt name should not cost a download
    tree = checkout.with_its_record(checkout.created(options, target))
    with writing(tree) as writer:
        plan = Plan(target, Files(tree, target.name, target.known), options.selection)
        written = not (options.strict and plan.conflicts)
        if written:
            writer.commit(plan.writes, plan.record)
    changed = sorted(write.name for write in plan.writes) if written else []
    copies = list(unpatched_copies(plan))
    if options.json:
        found = [{"file": name, "as": path} for name, path in copies]
        output.document({**report.as_json(plan, written, options.own_files), "changed": changed, "copies": found})
    else:
        report.show_heading(plan)
        report.show(plan, written)
        output.say("\nChanged:\n  " + "\n  ".join(changed) if changed else "\nNothing was changed.")
        report.show_edited(plan, options.own_files)
        if not plan.conflicts and not options.file:
            _show_next_steps(plan)
    report.show_conflicts(plan, written)
    _note_missing_requirements(plan)
    for name, path in copies:
        call = f"--target {target.name} --file {output.quoted(tree.shown / name)} --as {path}"
        output.note(f"note: {name} looks like an unpatched copy of {path}; patch it with: {call}")
    return 1 if plan.conflicts else 0


def _show_next_steps(plan: Plan) -> None:
    target = plan.target
    if target.needs:
        output.say(f"\nIt needs: {target.needs}")
    if target.next_steps:
        output.say("\n" + target.next_steps.replace("{checkout}", output.quoted(plan.files.tree.shown)))


def _note_missing_requirements(plan: Plan) -> None:
    others = [other for unit in plan.units if unit.goes_in for other in plan.required_by(unit)]
    paths = sorted({other.paths[0] for other in others if other.state == ABSENT})
    if paths:
        output.note(
            f"note: these fixes go with those of {', '.join(paths)}; wherever you keep those files, patch them too"
        )
