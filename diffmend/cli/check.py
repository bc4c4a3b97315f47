"""Looks through your data before you train, with the target's own check. Run it where you would run the trainer.
All other arguments go to that check; with --target, --help lists them.

example:
  diffmend check --target pyramid-flow --model_path MODEL --anno_file clips.jsonl
"""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from diffmend.cli import shared
from diffmend.cli.tools import run_tool


def add_arguments(parser: ArgumentParser) -> None:
    shared.add(parser, "python", ignores_others=False)


def run(args: Namespace) -> int:
    return run_tool("check", args.target, args.patches, args.python, args.words)
