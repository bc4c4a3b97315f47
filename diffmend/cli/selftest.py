"""Sends a picture through your VAE in each precision, and says where it overflows.
All other arguments go to the target's own self-test; with --target, --help lists them.

example:
  diffmend selftest --target diffusers MODEL/vae
"""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli.tools import run_tool

SHARED = "python"


def run(args: Namespace) -> int:
    return run_tool("selftest", args.target, args.patches, args.python, args.words)
