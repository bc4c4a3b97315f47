"""Writes a series for git am and the text of a pull request. Nothing is sent.
With --split, it writes one request a problem, and an index.

example:
  diffmend pr --target diffusers --ref main --split --out requests
"""

from __future__ import annotations

import re
from argparse import Namespace
from pathlib import Path
from typing import Sequence
from urllib.parse import quote

from diffmend.cli import fields, output, report, shared
from diffmend.errors import UserError, quoted
from diffmend.patchfile import SEVERITIES
from diffmend.pullrequest import Base, Written, write_series
from diffmend.syntax.markdown import escaped, fenced
from diffmend.verify import recall
from diffmend.workspace import Origin

_INDEX = "README.md"
SHARED = "checkout pin ref source only skip with pins strict json"
OWN = {
    "--out": {"type": shared.path, "metavar": "DIR", "help": "a new or empty folder for the series"},
    "--split": {"action": "store_true", "help": "one folder a problem, and with --branch one branch NAME/PROBLEM"},
    "--branch": {"metavar": "NAME", "help": "also make the commits on this new branch of the checkout"},
}


def run(args: Namespace) -> int:
    if args.out is None:
        raise UserError("pr needs --out DIR")
    target, origin, selection = shared.subject_of(args)
    assert isinstance(origin, Origin)
    if args.source and not (args.pin or args.ref) and (origin.folder(target) / ".git").exists():
        raise UserError(
            "the series builds on your checkout's HEAD, so nothing is fetched; with --source, name --pin or --ref"
        )
    selection.to_apply(target)  # a misspelt name should not cost a download
    plan, base, requests = write_series(
        target, origin, selection, args.out, branch=args.branch, strict=args.strict, split=args.split, proven=recall
    )
    commands = [_commands(each, base, origin.folder(target)) for each in requests]
    written = [(each.folder / name).relative_to(args.out).as_posix() for each in requests for name in each.files]
    if args.split and requests:
        (args.out / _INDEX).write_text(_index(requests, commands, base), encoding="utf-8", errors="replace")
        written.append(_INDEX)
    if args.json:
        listed = [
            {"problem": each.request.name, "title": each.request.title, "folder": str(each.folder), "commands": own}
            for each, own in zip(requests, commands)
        ]
        result = {"base": base.commit, "written": written, "commands": [line for own in commands for line in own]}
        output.document({**fields.of_plan(plan), "checkout": str(origin.folder(target)), **result, "requests": listed})
    elif not requests:
        output.say(f"Nothing was written: no selected fix goes in at {base.commit}.")
    elif args.split:
        output.say(f"Wrote {len(requests)} pull requests to {args.out}, on top of {base.commit}.")
        output.say(
            f"Nothing was sent. {args.out / _INDEX} lists them, the worst fault first, with the commands that send each."
        )
    else:
        output.say(f"Wrote to {args.out}, on top of {base.commit}:\n  " + "\n  ".join(written))
        output.say("\nNothing was sent. Fill in PR.md, fork upstream, and then:\n  " + "\n  ".join(commands[0]))
        if not requests[0].request.is_single:
            output.note("note: maintainers ask for one problem a pull request; --split writes them so")
    if not all(each.is_proven for each in requests):
        output.note("note: to have PR.md show before and after, run verify on the same commit first")
    report.show_conflicts(plan)
    return 1 if plan.conflicts else 0


def _index(requests: Sequence[Written], commands: Sequence[list[str]], base: Base) -> str:
    parts = [
        "# Pull requests",
        f"The worst fault comes first. Each applies alone on {base.commit}. Fill in its PR.md before you send it.",
    ]
    for number, (each, own) in enumerate(zip(requests, commands), 1):
        request = each.request
        facts = [SEVERITIES[request.harm], f"{len(request.paths)} file{'s' * bool(request.paths[1:])}"]
        facts += ["changes what upstream meant"] * any(patch.departs for patch in request.own)
        first = dict.fromkeys(patch.problem for patch in request.patches if patch not in request.own)
        facts += [f"holds the commits of {', '.join(first)}"] if first else []
        parts.append(f"## {number}. [{escaped(request.name)}]({quote(request.name)}/PR.md): {escaped(request.title)}")
        parts += [escaped("; ".join(filter(None, facts))), fenced("\n".join(own), "sh")]
    return "\n\n".join(parts) + "\n"


def _commands(written: Written, base: Base, checkout: Path) -> list[str]:
    request, out, pins = written.request, written.folder, written.request.plan.target.pins
    branch, inside = written.branch or f"diffmend-{request.name or 'fixes'}", f"git -C {quoted(checkout)}"
    commands = []
    if not written.branch:
        # The fixes may be applied in the user's own working tree, so the commits are made in another.
        work = Path(f"{out.absolute()}-tree")
        commands += [
            f"{inside} worktree add -b {quoted(branch)} {quoted(work)}"
            + (f" {base.commit}" if base.repository else "")
        ]
        commands += [f"git -C {quoted(work)} am --keep-cr {quoted(out.absolute())}/*.patch"]
    upstream = re.search(r"github\.com[/:](.+?)(\.git)?/?$", pins[0].url) if pins else None
    where = f"--repo {quoted(upstream[1])} " if upstream else ""
    text = f"--title={quoted(request.title)} --body-file={quoted(out / 'PR.md')}"
    return [
        *commands,
        f"{inside} push YOUR_FORK_URL {quoted(branch)}",
        f"gh pr create {where}--head {quoted(f'YOUR_NAME:{branch}')} {text}",
    ]
