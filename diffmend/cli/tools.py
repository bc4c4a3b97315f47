"""Runs `check`, `export` or `selftest`. Each is a tool that a target names, and that runs in the user's interpreter."""

from __future__ import annotations

from argparse import Namespace
from typing import Sequence

from diffmend.cli import output, shared
from diffmend.errors import UserError
from diffmend.patchfile import Catalog
from diffmend.system import worker


def run_tool(args: Namespace, arguments: Sequence[str]) -> int:
    command = args.command
    if args.help:
        output.say(args.help_text())
        if not args.target:
            return 0
        arguments = ["--help"]
    target = shared.target_of(args) if args.target else shared.named_or_inferred_target(args)
    if not (target and target.tools[command]):
        catalog = Catalog(args.patches)
        names = ", ".join(name for name in catalog.names if catalog.target(name).tools[command])
        article = "an" if command[0] in "aeiou" else "a"
        raise UserError(f"name a target that has {article} {command} with --target: {names}")
    return worker.call(args.python, f"diffmend {command} --target {target.name}", target.tools[command], arguments)
