"""`diffmend export` runs the target's tool that makes a model folder of a checkpoint."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli.tools import run_tool


def run(args: Namespace) -> int:
    return run_tool(args, [*args.tool_arguments, *args.words])
