from __future__ import annotations

from diffmend import checkout, output, report
from diffmend.files import Files
from diffmend.options import Options
from diffmend.plan import Plan
from diffmend.unified import unified


def run(options: Options) -> int:
    target = options.load_target()
    with checkout.viewed(options, target) as tree:
        plan = Plan(target, Files(tree, target.name, target.known), options.selection)
        writes = [] if options.strict and plan.conflicts else sorted(plan.writes)
        # `git apply` does not write through a link, so the diff names the real file.
        names = [tree.locate(write.name).relative_to(tree.root).as_posix() for write in writes]
        diff = b"".join(unified(write._replace(name=name)) for write, name in zip(writes, names))
    if options.json:
        output.document({**report.as_json(plan), "diff": diff.decode("utf-8", "surrogateescape")})
    else:
        output.raw(diff)
    report.show_conflicts(plan)
    return 1 if plan.conflicts else 0
