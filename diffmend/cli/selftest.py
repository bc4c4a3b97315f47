"""`diffmend selftest` runs the target's tool that tests a VAE in each precision."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli.tools import run_tool


def run(args: Namespace) -> int:
    return run_tool(args, [*args.tool_arguments, *args.words])
