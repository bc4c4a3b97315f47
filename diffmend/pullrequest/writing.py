"""Writes pull requests to a folder, and on request their commits to a branch.

The commits are built on committed files alone, never on the user's working tree. Everything is prepared in memory first,
so a refusal leaves neither files nor a branch behind.
"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Callable, NamedTuple

from diffmend.errors import UserError, quoted
from diffmend.patchfile import Patch, Target
from diffmend.planning import Plan, Selection
from diffmend.pullrequest.library import library_files
from diffmend.pullrequest.ordering import Order, order_of
from diffmend.pullrequest.output import recorded_output
from diffmend.pullrequest.requests import Request, as_one, by_problem
from diffmend.pullrequest.series import Author, Commit, as_import, as_mail, commits_of, tests_of
from diffmend.pullrequest.spacing import places_for
from diffmend.pullrequest.templates import TEMPLATES
from diffmend.pullrequest.text import Evidence, description, issue
from diffmend.system.notices import log
from diffmend.upstream import GitError, git, git_bytes, is_vacant, repository_of
from diffmend.workspace import Files, Origin, Tree, Write, copy_code, created_tree, write_into


class Base(NamedTuple):
    """What the series builds on. Only committed files count, never a working tree."""

    repository: Path | None  # None for a bundled project
    commit: str


class Written(NamedTuple):
    request: Request
    folder: Path
    files: dict[str, bytes]
    branch: str | None  # that has its commits
    lacks_proof: bool  # whether its text would show before and after, had `verify` been run
    is_first: bool  # whether it is among those to start with


class Series(NamedTuple):
    plan: Plan
    base: Base
    requests: list[Written]


def write_series(
    target: Target,
    origin: Origin,
    selection: Selection,
    out: Path,
    *,
    branch: str | None,
    strict: bool,
    split: bool,
    proven: Callable[[Files, Patch], str],
) -> Series:
    """`proven` tells what `verify` last showed for a patch on those files."""
    if not is_vacant(out):
        raise UserError(f"{out} is not an empty folder; name a new one with --out")
    folder = origin.folder(target)
    repository = folder if (folder / ".git").exists() else None  # the user's own
    name, email = _identity(repository or Path.cwd())
    if branch:
        if is_vacant(folder) and target.pins:
            repository = created_tree(target, origin).shown
        _check_branch(repository, folder, branch)
    base = _base(target, origin, repository)
    time = int(git(base.repository, "log", "-1", "--format=%ct", base.commit)) if base.repository else 0
    author = Author(name, email, time)

    written = []
    fast_import = b""
    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        tree = Tree(Path(scratch))
        tree.shown = Path(base.commit)
        modes = _extract(base, target, tree.root)
        plan = Plan(target, tree, selection)
        if strict and plan.conflicts:
            return Series(plan, base, [])
        first, later = order_of(by_problem(plan)) if split else Order(as_one(plan), [])
        places = places_for(first + later) if split else {}
        for number, request in enumerate(first + later):
            commits = commits_of(request, places)
            evidence = _evidence(request, plan, proven, _verify_command(request, base, selection))
            files = {**_mails(commits, author), **_texts(request, evidence, base)}
            own_branch = f"{branch}/{request.name}" if branch and request.name else branch
            if own_branch:
                fast_import += as_import(commits, author, own_branch, base.commit, modes)
            lacks_proof = request.is_single and evidence.is_lacking
            written.append(Written(request, out / request.name, files, own_branch, lacks_proof, number < len(first)))

    if written:
        out.mkdir(parents=True, exist_ok=True)  # if this fails, no branch has been made yet
    if fast_import and repository:
        _fetch_base(repository, base, origin.source or (target.pins[0].url if target.pins else ""))
        git_bytes(repository, fast_import, "fast-import", "--quiet")
    for each in written:
        each.folder.mkdir(parents=True, exist_ok=True)
        for file_name, content in each.files.items():
            with open(each.folder / file_name, "xb") as file:
                file.write(content)
    return Series(plan, base, written)


def _evidence(request: Request, plan: Plan, proven: Callable[[Files, Patch], str], verify_command: str) -> Evidence:
    if not request.is_single:
        return Evidence(None, "", verify_command)
    tests = tests_of(request)
    outputs = [recorded_output(plan.target, patch, path) for path, patch in tests.items()]
    proof = proven(plan.files, plan.target.patches[request.main.name])
    return Evidence(outputs[0] if len(outputs) == 1 else None, proof, verify_command)


def _texts(request: Request, evidence: Evidence, base: Base) -> dict[str, bytes]:
    texts = {"PR.md": description(request, evidence)}
    if request.is_single:
        texts["ISSUE.md"] = issue(request, evidence, base.commit)
    return {name: text.encode("utf-8", "replace") for name, text in texts.items()}


def _mails(commits: list[Commit], author: Author) -> dict[str, bytes]:
    mails = {}
    for number, commit in enumerate(commits, 1):
        mails[f"{number:04}-{commit.name}.patch"] = as_mail(commit, author, number, len(commits))
    return mails


def _verify_command(request: Request, base: Base, selection: Selection) -> str:
    words = ["diffmend", "verify", "--target", request.plan.target.name]
    if base.repository:
        words += ["--ref", base.commit]
    if request.is_single or selection.only:
        words += ["--only", *(patch.name for patch in request.own)]
    return " ".join(map(quoted, words))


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


def _base(target: Target, origin: Origin, own: Path | None) -> Base:
    if own and not (origin.pin or origin.ref):
        return Base(own, git(own, "rev-parse", "--verify", "HEAD^{commit}"))
    if origin.checkout and not own and not is_vacant(origin.checkout):
        raise UserError(
            f"{origin.checkout} is not a git checkout, so there is no commit to build on; leave --checkout out"
        )
    if target.bundled and not (origin.pin or origin.ref):
        return Base(None, "the bundled project")
    commit = origin.commit(target)
    return Base(repository_of(commit), commit)


def _extract(base: Base, target: Target, folder: Path) -> dict[str, str]:
    """Write the files that the series and its text may touch, and return their modes."""
    if base.repository is None:
        assert target.bundled
        copy_code(Tree(target.bundled), target, folder)
        return {}
    names = {target.licence_from} if target.licence_from else set()
    for patch in target.patches.values():
        names.update(patch.files, library_files(patch))
        names.update(line.text for line in patch.regression_tests)
    listing = git(base.repository, "--literal-pathspecs", "ls-tree", "-z", base.commit, "--", *names, *TEMPLATES)
    modes = {}
    for entry in filter(None, listing.split("\0")):
        mode, _, blob, name = entry.split(maxsplit=3)
        if mode.startswith("100"):  # a plain file, and no link
            modes[name] = mode
            write_into(folder, [Write(name, None, git_bytes(base.repository, b"", "cat-file", "blob", blob))])
    return modes


def _fetch_base(repository: Path, base: Base, url: str) -> None:
    """Fetch from upstream itself: the cache's copy has no history, and would make the user's repository shallow."""
    try:
        git(repository, "cat-file", "-e", base.commit)
    except GitError:
        log.info(f"Fetching {base.commit} into {repository}")
        if os.path.exists(url):
            url = os.path.abspath(url)
        git(repository, "fetch", "--progress", "--no-tags", "--", url, base.commit)
