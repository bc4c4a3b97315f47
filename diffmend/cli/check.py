"""Looks through your data before you train.
Run it where you would run the trainer. All other arguments go to the target's own check; with --target, --help lists them.

example:
  diffmend check --target pyramid-flow --model_path MODEL --anno_file clips.jsonl
"""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli.tools import run_tool

SHARED = "python"


def run(args: Namespace) -> int:
    return run_tool("check", args.target, args.patches, args.python, args.words)
