"""Writes a series for git am and the text of a pull request. Nothing is sent.

example:
  diffmend pr --target diffusers --only sdxl-vae --ref main --out series
"""

from __future__ import annotations

import re
from argparse import Namespace
from pathlib import Path

from diffmend.cli import fields, output, report, shared
from diffmend.errors import UserError, quoted
from diffmend.pullrequest import Series, title, write_series
from diffmend.verify import recall
from diffmend.workspace import Origin

SHARED = "checkout pin ref source only skip with pins strict json"
OWN = {
    "--out": {"type": shared.path, "metavar": "DIR", "help": "a new or empty folder for the series"},
    "--branch": {"metavar": "NAME", "help": "also make the commits on this new branch of the checkout"},
}


def run(args: Namespace) -> int:
    if args.out is None or args.file:
        raise UserError("pr needs --out DIR, and works on a repository, not on --file")
    target, origin, selection = shared.subject_of(args)
    assert isinstance(origin, Origin)
    selection.to_apply(target)  # a misspelt name should not cost a download
    series = write_series(target, origin, selection, args.out, branch=args.branch, strict=args.strict, proven=recall)
    plan, base, written = series
    commands = _commands(series, origin.folder(target), args.out, args.branch) if written else []
    if args.json:
        result = {
            "checkout": str(origin.folder(target)),
            "base": base.commit,
            "written": written,
            "commands": commands,
        }
        output.document({**fields.of_plan(plan), **result})
    elif written:
        output.say(f"Wrote to {args.out}, on top of {base.commit}:\n  " + "\n  ".join(written))
        output.say("\nNothing was sent. Fill in PR.md, fork upstream, and then:\n  " + "\n  ".join(commands))
    else:
        output.say(f"Nothing was written: no selected fix goes in at {base.commit}.")
    report.show_conflicts(plan)
    return 1 if plan.conflicts else 0


def _commands(series: Series, folder: Path, out: Path, made: str | None) -> list[str]:
    """`made` is the branch that has the commits already."""
    plan, base, _ = series
    branch, inside = made or "diffmend-fixes", f"git -C {quoted(folder)}"
    commands = []
    if not made:
        # The fixes may be applied in the user's own working tree, so the commits are made in another.
        work = Path(f"{out.absolute()}-tree")
        commands += [
            f"{inside} worktree add -b {branch} {quoted(work)}" + (f" {base.commit}" if base.repository else "")
        ]
        commands += [f"git -C {quoted(work)} am --keep-cr {quoted(out.absolute())}/*.patch"]
    upstream = re.search(r"github\.com[/:](.+?)(\.git)?/?$", plan.target.pins[0].url) if plan.target.pins else None
    where = f"--repo {quoted(upstream[1])} " if upstream else ""
    text = f"--title={quoted(title(plan))} --body-file={quoted(out / 'PR.md')}"
    return [
        *commands,
        f"{inside} push YOUR_FORK_URL {quoted(branch)}",
        f"gh pr create {where}--head {quoted(f'YOUR_NAME:{branch}')} {text}",
    ]
