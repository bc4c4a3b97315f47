"""`diffmend diff` prints the writes of a plan as a diff that `git apply` takes, and changes nothing."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path

from diffmend.cli import fields, output, report, subjects
from diffmend.planning import Plan
from diffmend.syntax.unified import unified


def run(args: Namespace) -> int:
    documents, has_conflict = [], False
    for plan in subjects.viewed_plans(args):
        is_held = args.strict and plan.conflicts
        diff = b"" if is_held else diff_of(plan, from_here=bool(plan.tree.single) or subjects.takes_paths(args))
        if args.json:
            documents.append({**fields.of_plan(plan), "diff": diff.decode("utf-8", "surrogateescape")})
        else:
            output.raw(diff)
        report.show_conflicts(plan)
        has_conflict = has_conflict or bool(plan.conflicts)
    subjects.print_documents(args, documents)
    return int(has_conflict)


def diff_of(plan: Plan, from_here: bool) -> bytes:
    """The paths start at the tree's folder, or on request at the current one."""
    tree, here = plan.tree, Path.cwd().resolve()
    top = here if from_here and here in tree.root.parents else tree.root
    if plan.writes and from_here and top != here:
        output.note(f"note: git apply does not reach outside the current folder; run it in {top}")
    diffs = []
    for name, old, new in sorted(plan.writes):
        # `git apply` does not write through a link, so the diff names the real file.
        diffs.append(unified(tree.locate(name).relative_to(top).as_posix(), old, new))
    return b"".join(diffs)
