from __future__ import annotations

import os
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from diffmend import cache, checkout, output, pr_text, report, series, snapshot
from diffmend.catalog import Target
from diffmend.errors import UserError
from diffmend.files import Files
from diffmend.git import GitError, git, git_bytes
from diffmend.options import Options
from diffmend.output import quoted
from diffmend.plan import Plan
from diffmend.tree import Tree
from diffmend.writer import Write


class Base(NamedTuple):
    """What the series builds on. Only committed files count, never a working tree."""

    repository: Path | None  # None for a bundled project
    commit: str


def run(options: Options) -> int:
    out = options.out
    if out is None or options.file:
        raise UserError("pr needs --out DIR, and works on a repository, not on --file")
    if not cache.is_vacant(out):
        raise UserError(f"{out} is not an empty folder; name a new one with --out")
    target = options.load_target()
    options.selection.to_apply(target)
    folder = checkout.folder_of(options, target)
    own = folder if (folder / ".git").exists() else None
    name, email = _identity(own or Path.cwd())
    if options.branch:
        if cache.is_vacant(folder) and target.pins:
            own = checkout.created(options, target).shown
        _check_branch(own, folder, options.branch)
    base = _base(options, target, own)
    author = series.Author(
        name, email, int(git(base.repository, "log", "-1", "--format=%ct", base.commit)) if base.repository else 0
    )

    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        tree = Tree(Path(scratch))
        tree.shown = Path(base.commit)
        modes = _extract(base, target, tree.root)
        plan = Plan(target, Files(tree, target.name, target.known), options.selection)
        commits = [] if options.strict and plan.conflicts else series.commits_of(plan)
        files = {
            f"{n:04}-{commit.name}.patch": series.as_mail(commit, author, n, len(commits))
            for n, commit in enumerate(commits, 1)
        }
        if commits:
            files["PR.md"] = pr_text.description(plan, commits, base.commit).encode("utf-8", "replace")
    if commits:
        out.mkdir(parents=True, exist_ok=True)
        if options.branch and own:
            _fetch_base(own, base, options.source or (target.pins[0].url if target.pins else ""))
            git_bytes(
                own, series.as_import(commits, author, options.branch, base.commit, modes), "fast-import", "--quiet"
            )
        for file_name, content in files.items():
            with open(out / file_name, "xb") as file:
                file.write(content)
    commands = _commands(options, plan, own or folder, base, out) if commits else []
    if options.json:
        output.document(
            {
                **report.as_json(plan),
                "checkout": str(folder),
                "base": base.commit,
                "written": list(files),
                "commands": commands,
            }
        )
    elif commits:
        output.say(f"Wrote to {out}, on top of {base.commit}:\n  " + "\n  ".join(files))
        output.say("\nNothing was sent. Fill in PR.md, fork upstream, and then:\n  " + "\n  ".join(commands))
    else:
        output.say(f"Nothing was written: no selected fix goes in at {base.commit}.")
    report.show_conflicts(plan)
    return 1 if plan.conflicts else 0


def _identity(folder: Path) -> tuple[str, str]:
    try:
        name, _, rest = git(folder, "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT").partition(" <")
    except GitError:
        raise UserError(
            "git does not know who you are; set user.name and user.email with `git config --global`"
        ) from None
    return name, rest.partition(">")[0]


def _check_branch(repository: Path | None, folder: Path, branch: str) -> None:
    if repository is None:
        raise UserError(f"--branch needs a git checkout, which {folder} is not; name one with --checkout")
    try:
        is_plain = git(repository, "check-ref-format", "--branch", branch) == branch
    except GitError:
        is_plain = False
    if not is_plain:
        raise UserError(f"'{branch}' is not a name that git allows for a branch")
    for other in git(repository, "for-each-ref", "--format=%(refname:strip=2)", "refs/heads").splitlines():
        if f"{other}/".startswith(f"{branch}/") or branch.startswith(f"{other}/"):
            raise UserError(f"{folder} has a branch {other} already; name a new one with --branch")


def _base(options: Options, target: Target, own: Path | None) -> Base:
    if own and not (options.pin or options.ref):
        return Base(own, git(own, "rev-parse", "--verify", "HEAD^{commit}"))
    if options.checkout and not own and not cache.is_vacant(options.checkout):
        raise UserError(
            f"{options.checkout} is not a git checkout, so there is no commit to build on; leave --checkout out"
        )
    if target.bundled and not (options.pin or options.ref):
        return Base(None, "the bundled project")
    commit = checkout.commit_of(options, target)
    return Base(cache.repository_of(commit), commit)


def _extract(base: Base, target: Target, folder: Path) -> dict[str, str]:
    """Writes the files that the series and its text may touch, and returns their modes."""
    if base.repository is None:
        assert target.bundled
        snapshot.copy_code(Tree(target.bundled), target, folder)
        return {}
    names = {name for patch in target.patches.values() for name in (*patch.files, *patch.regression_tests)}
    listing = git(
        base.repository, "--literal-pathspecs", "ls-tree", "-z", base.commit, "--", *names, *pr_text.TEMPLATES
    )
    modes = {}
    for entry in filter(None, listing.split("\0")):
        mode, _, blob, name = entry.split(maxsplit=3)
        if mode.startswith("100"):
            modes[name] = mode
            snapshot.write_into(folder, [Write(name, None, git_bytes(base.repository, b"", "cat-file", "blob", blob))])
    return modes


def _fetch_base(repository: Path, base: Base, url: str) -> None:
    """From upstream itself: the cache's copy has no history, and would make the user's repository shallow."""
    try:
        git(repository, "cat-file", "-e", base.commit)
    except GitError:
        output.note(f"Fetching {base.commit} into {repository}")
        git(
            repository,
            "fetch",
            "--progress",
            "--no-tags",
            "--",
            os.path.abspath(url) if os.path.exists(url) else url,
            base.commit,
        )


def _commands(options: Options, plan: Plan, folder: Path, base: Base, out: Path) -> list[str]:
    branch, inside = options.branch or "diffmend-fixes", f"git -C {quoted(folder)}"
    commands = []
    if not options.branch:
        # The fixes may be applied in the user's own working tree, so the commits are made in another.
        work = Path(f"{out.absolute()}-tree")
        commands += [
            f"{inside} worktree add -b {branch} {quoted(work)}" + (f" {base.commit}" if base.repository else "")
        ]
        commands += [f"git -C {quoted(work)} am --keep-cr {quoted(out.absolute())}/*.patch"]
    upstream = re.search(r"github\.com[/:](.+?)(\.git)?/?$", plan.target.pins[0].url) if plan.target.pins else None
    where = f"--repo {quoted(upstream[1])} " if upstream else ""
    text = f"--title={quoted(pr_text.title(plan))} --body-file={quoted(out / 'PR.md')}"
    return [
        *commands,
        f"{inside} push YOUR_FORK_URL {quoted(branch)}",
        f"gh pr create {where}--head {quoted(f'YOUR_NAME:{branch}')} {text}",
    ]
