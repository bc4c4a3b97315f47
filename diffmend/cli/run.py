"""`diffmend run` starts a command with the fixes in memory. A conflict stops it before the command starts."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import report, shared
from diffmend.errors import UserError
from diffmend.overlay import launch, plan_run


def run(args: Namespace) -> int:
    if not args.words:
        raise UserError("name what to run: run --target NAME -- SCRIPT ARGS")
    words, plans, barred = plan_run(args.words, *shared.subject_of(args))
    for plan in plans:
        report.show_conflicts(plan)
    if any(plan.conflicts for plan in plans):
        return 1
    return launch(words, args.python, plans, barred)
