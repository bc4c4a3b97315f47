"""`diffmend pr` writes the selected fixes as pull requests, and prints the commands that would send them."""

from __future__ import annotations

import re
from argparse import Namespace
from pathlib import Path
from typing import Sequence
from urllib.parse import quote

from diffmend.cli import fields, output, report, shared
from diffmend.errors import UserError, counted, quoted
from diffmend.pullrequest import Base, Written, write_series
from diffmend.syntax.markdown import escaped, fenced
from diffmend.verify import recall

_INDEX = "README.md"


def run(args: Namespace) -> int:
    if args.out is None:
        raise UserError("pr needs --out DIR")
    target, _, selection = shared.subject_of(args)
    origin = shared.origin_of(args)
    checkout = origin.folder(target)
    if args.source and not (args.pin or args.ref) and (checkout / ".git").exists():
        raise UserError(
            "the series builds on your checkout's HEAD, so nothing is fetched; with --source, name --pin or --ref"
        )
    selection.to_apply(target)  # a selection that cannot work should not cost a download
    plan, base, requests = write_series(
        target, origin, selection, args.out, branch=args.branch, strict=args.strict, split=args.split, proven=recall
    )
    files = []
    for each in requests:
        files += [(each.folder / name).relative_to(args.out).as_posix() for name in each.files]
    if args.split and requests:
        (args.out / _INDEX).write_text(_index(requests, base, checkout), encoding="utf-8", errors="replace")
        files.append(_INDEX)

    if args.json:
        output.document({**fields.of_plan(plan), **_fields(requests, base, checkout), "written": files})
    elif not requests:
        output.say(f"Nothing was written: no selected fix goes in at {base.commit}.")
    elif args.split:
        output.say(f"Wrote {len(requests)} pull requests to {args.out}, on top of {base.commit}.")
        output.say(
            f"Nothing was sent. {args.out / _INDEX} lists them, the worst fault first, with the commands that send each."
        )
    else:
        output.listing(f"Wrote to {args.out}, on top of {base.commit}:", files)
        commands = _commands(requests[0], base, checkout)
        output.listing("\nNothing was sent. Fill in PR.md, fork upstream, and then:", commands)
        if not requests[0].request.is_single:
            output.note("note: maintainers ask for one problem a pull request; --split writes them so")
    if any(each.lacks_proof for each in requests):
        output.note("note: to have PR.md show before and after, run verify on the same commit first")
    report.show_conflicts(plan)
    return 1 if plan.conflicts else 0


def _fields(requests: Sequence[Written], base: Base, checkout: Path) -> dict[str, object]:
    listed, all_commands = [], []
    for each in requests:
        commands = _commands(each, base, checkout)
        all_commands += commands
        request = each.request
        listed.append(
            {"problem": request.name, "title": request.title, "folder": str(each.folder), "commands": commands}
        )
    return {"checkout": str(checkout), "base": base.commit, "commands": all_commands, "requests": listed}


def _index(requests: Sequence[Written], base: Base, checkout: Path) -> str:
    parts = [
        "# Pull requests",
        f"The worst fault comes first. Each applies alone on {base.commit}. Fill in its PR.md before you send it.",
    ]
    for number, each in enumerate(requests, 1):
        request = each.request
        facts = [request.worst.label, counted(len(request.paths), "file")]
        if any(patch.departs for patch in request.own):
            facts.append("changes what upstream meant")
        if request.required:
            problems = dict.fromkeys(patch.problem for patch in request.required)
            facts.append(f"holds the commits of {', '.join(problems)}")
        parts.append(f"## {number}. [{escaped(request.name)}]({quote(request.name)}/PR.md): {escaped(request.title)}")
        parts.append(escaped("; ".join(filter(None, facts))))
        parts.append(fenced("\n".join(_commands(each, base, checkout)), "sh"))
    return "\n\n".join(parts) + "\n"


def _commands(written: Written, base: Base, checkout: Path) -> list[str]:
    """Return the shell commands that send one request."""
    request, folder = written.request, written.folder
    branch = written.branch or f"diffmend-{request.name or 'fixes'}"
    commands = []
    if not written.branch:
        # The fixes may be applied in the user's own working tree, so the commits are made in another.
        worktree = quoted(f"{folder.absolute()}-tree")
        start = f" {base.commit}" if base.repository else ""
        commands.append(f"git -C {quoted(checkout)} worktree add -b {quoted(branch)} {worktree}{start}")
        commands.append(f"git -C {worktree} am --keep-cr {quoted(folder.absolute())}/*.patch")
    commands.append(f"git -C {quoted(checkout)} push YOUR_FORK_URL {quoted(branch)}")

    words = ["gh pr create"]
    pins = request.plan.target.pins
    on_github = re.search(r"github\.com[/:](.+?)(\.git)?/?$", pins[0].url) if pins else None
    if on_github:
        words.append(f"--repo {quoted(on_github[1])}")
    words.append(f"--head {quoted(f'YOUR_NAME:{branch}')}")
    words.append(f"--title={quoted(request.title)} --body-file={quoted(folder / 'PR.md')}")
    return [*commands, " ".join(words)]
