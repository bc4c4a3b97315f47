"""`diffmend diff` prints the writes of a plan as a diff that `git apply` takes, and changes nothing."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from diffmend.cli import fields, output, report, shared
from diffmend.planning import Plan
from diffmend.syntax.unified import unified
from diffmend.workspace import viewed_tree


def run(args: Namespace) -> int:
    target, place, selection = shared.subject_of(args)
    with viewed_tree(target, place) as tree:
        plan = Plan(target, tree, selection)
        writes = [] if args.strict and plan.conflicts else sorted(plan.writes)
        here = Path.cwd().resolve()
        top = here if tree.single and here in tree.root.parents else tree.root
        # `git apply` does not write through a link, so the diff names the real file.
        diff = b"".join(unified(tree.locate(name).relative_to(top).as_posix(), old, new) for name, old, new in writes)
    if args.json:
        output.document({**fields.of_plan(plan), "diff": diff.decode("utf-8", "surrogateescape")})
    else:
        output.raw(diff)
    if diff and tree.single and top != here:
        output.note(f"note: git apply does not reach outside the current folder; run it in {top}")
    report.show_conflicts(plan)
    return 1 if plan.conflicts else 0
