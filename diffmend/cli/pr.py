"""`diffmend pr` writes the selected fixes as pull requests, and prints the commands that would send them."""

from __future__ import annotations

import re
from argparse import Namespace
from pathlib import Path
from typing import Sequence
from urllib.parse import quote

from diffmend.cli import fields, output, report, shared
from diffmend.errors import UserError, counted, quoted
from diffmend.pullrequest import Base, Written, comes_after, issue_title, write_series
from diffmend.syntax.markdown import escaped, fenced, link
from diffmend.verify import recall

_INDEX = "README.md"
_INTRODUCTION = """\
Send two or three at a time, from the top. A person has to review each, and a flood of requests that a tool has
written tends to be closed unread. The first answers also tell you what the maintainers want of the rest.

Fill in an entry's ISSUE.md, and open the issue with its first command. Wait for a maintainer to acknowledge it. Then
put its number into PR.md, fill in the rest of that file, and run the other commands.

Each request applies alone on {commit}. When upstream has moved on, write them again with `--ref`."""
_FIRST = """\
## Start with these

Upstream's users have reported these faults, or they spoil the trained model: as a benchmark has measured, or in every
run of a script. What such a request must follow stands before it."""
_LATER = """\
## Later

The worst fault comes first, and of equal ones that which most runs meet."""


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
        output.say(f"Nothing was sent. {args.out / _INDEX} says which to send first, and has the commands for each.")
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
    parts = ["# Pull requests", _INTRODUCTION.format(commit=base.commit)]
    for number, each in enumerate(requests, 1):
        if number == 1 or each.is_first != requests[number - 2].is_first:
            parts.append(_FIRST if each.is_first else _LATER)
        request = each.request
        parts.append(f"### {number}. [{escaped(request.name)}]({quote(request.name)}/PR.md): {escaped(request.title)}")
        parts.append(_facts(each))
        parts.append(fenced("\n".join(_commands(each, base, checkout)), "sh"))
    return "\n\n".join(parts) + "\n"


def _facts(written: Written) -> str:
    request = written.request
    facts = [f"It changes {counted(len(request.paths), 'file')}."]
    if request.worst.label:
        facts.insert(0, f"Impact: {request.worst.label}.")
    if request.worst.rarity == 0:
        facts.append("Every run meets the fault.")
    if any(patch.departs for patch in request.own):
        facts.append("It changes what upstream meant.")
    if comes_after(request):
        facts.append(f"Send it after {escaped(', '.join(comes_after(request)))}.")
    if request.reports:
        facts.append(
            f"See {', '.join(map(link, request.reports))} first: if that is still open, comment there instead."
        )
    return " ".join(facts)


def _commands(written: Written, base: Base, checkout: Path) -> list[str]:
    """Return the shell commands that report one problem, and then send its request."""
    request, folder = written.request, written.folder
    branch = written.branch or f"diffmend-{request.name or 'fixes'}"
    pins = request.plan.target.pins
    on_github = re.search(r"github\.com[/:](.+?)(\.git)?/?$", pins[0].url) if pins else None
    repository = f" --repo {quoted(on_github[1])}" if on_github else ""

    def text_options(title: str, file: str) -> str:
        return f"--title={quoted(title)} --body-file={quoted(folder / file)}"

    commands = []
    if request.is_single:
        commands.append(f"gh issue create{repository} {text_options(issue_title(request), 'ISSUE.md')}")
    if not written.branch:
        # The fixes may be applied in the user's own working tree, so the commits are made in another.
        worktree = quoted(f"{folder.absolute()}-tree")
        start = f" {base.commit}" if base.repository else ""
        commands.append(f"git -C {quoted(checkout)} worktree add -b {quoted(branch)} {worktree}{start}")
        commands.append(f"git -C {worktree} am --keep-cr {quoted(folder.absolute())}/*.patch")
    commands.append(f"git -C {quoted(checkout)} push YOUR_FORK_URL {quoted(branch)}")
    head = quoted(f"YOUR_NAME:{branch}")
    commands.append(f"gh pr create{repository} --head {head} {text_options(request.title, 'PR.md')}")
    return commands
