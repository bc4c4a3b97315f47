"""Runs the script or launcher after -- with the fixes in memory. No file changes.

example:
  diffmend run --target diffusers -- accelerate launch my_script.py --output_dir OUT
"""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import report, shared
from diffmend.errors import UserError
from diffmend.overlay import launch, plan_run

SHARED = f"{shared.PLANNING} strict python"  # a conflict always stops it, which is what --strict asks for


def run(args: Namespace) -> int:
    if not args.words:
        raise UserError("name what to run: run --target NAME -- SCRIPT ARGS")
    words, plans, barred = plan_run(args.words, *shared.subject_of(args))
    for plan in plans:
        report.show_conflicts(plan)
    return 1 if any(plan.conflicts for plan in plans) else launch(words, args.python, plans, barred)
