"""Finds or makes the tree that a command works on.

`revert` needs an `existing_tree`. `apply` takes a `created_tree`, which is fetched if it is missing. Commands that only
look take a `viewed_tree`, which may be a temporary copy. Each also accepts a single script, and hands it back as it is.
"""

from __future__ import annotations

import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator, NamedTuple

from diffmend.errors import UserError
from diffmend.patchfile import Target
from diffmend.system.notices import log
from diffmend.upstream import GitError, check_out, copy_out, fetch_pin, fetch_ref, git, is_vacant
from diffmend.workspace.record import read_record
from diffmend.workspace.tree import SingleFile, Tree
from diffmend.workspace.writer import interrupted, writing


class Origin(NamedTuple):
    """Where a checkout lies, and what a missing one is made from. None stands for the default."""

    checkout: Path | None = None
    pin: str | None = None
    ref: str | None = None
    source: str | None = None

    @property
    def names_commit(self) -> bool:
        return bool(self.pin or self.ref or self.source)

    @property
    def is_default(self) -> bool:
        return not (self.checkout or self.names_commit)

    def folder(self, target: Target) -> Path:
        if self.pin:
            target.pin(self.pin)  # which refuses a label that the target lacks
        return self.checkout or Path("upstream", target.name)

    def commit(self, target: Target) -> str:
        """Fetch the commit into the cache, and return its hash."""
        if self.ref:
            return fetch_ref(self.source or target.pin(None).url, self.ref)
        return fetch_pin(target.pin(self.pin), self.source)


def existing_tree(target: Target, origin: Origin | Tree) -> Tree:
    if isinstance(origin, Tree):
        return origin
    folder = origin.folder(target)
    if not _is_there(folder):
        raise UserError(f"there is no checkout at {folder}; name yours with --checkout")
    return Tree(folder)


def created_tree(target: Target, origin: Origin | Tree) -> Tree:
    """Return the tree to patch, which is made at the pin if it is missing."""
    if isinstance(origin, Tree):
        return origin
    folder = origin.folder(target)
    if not _is_there(folder):
        made_from = _create(target, origin, folder)
        if made_from:
            log.info(f"Created {folder} from {made_from}")
    elif _is_elsewhere(target, origin):
        raise _elsewhere_error(target, origin)
    return existing_tree(target, origin)


@contextmanager
def viewed_tree(target: Target, origin: Origin | Tree) -> Iterator[Tree]:
    """Yield the tree to look at. A missing one is made in a temporary folder."""
    if isinstance(origin, Tree):
        yield recovered(origin)
        return
    if _is_there(origin.folder(target)):
        if not _is_elsewhere(target, origin):
            yield recovered(Tree(origin.folder(target)))
            return
        # Only the default checkout is passed over for another commit. One that the user has named is not.
        if origin.checkout or not (origin.pin or origin.ref):
            raise _elsewhere_error(target, origin)
    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        tree = Tree(Path(scratch, "tree"))
        made_from = _create(target, origin, tree.root)
        tree.shown = origin.folder(target)
        log.info(f"There is no checkout of it at {tree.shown}, so this is a temporary copy of {made_from}")
        yield tree


def with_its_record(tree: Tree) -> Tree:
    """Move a single script that was patched as a part of a checkout into that checkout. No file may get two records."""
    if not tree.single or tree.single.name in read_record(tree):
        return tree
    checkout, path = tree.checkout_around(), tree.single.upstream_path
    if checkout and path in read_record(Tree(checkout)):
        return Tree(checkout, SingleFile(path, path))
    return tree


def recovered(tree: Tree) -> Tree:
    """Finish or roll back an interrupted run first. Half of one must not be taken for the tree's state."""
    if interrupted(tree):
        with writing(tree):
            pass
    return tree


def _is_there(folder: Path) -> bool:
    if folder.is_file():
        raise UserError(f"{folder} is a file, not a checkout; patch one script with --file")
    return not is_vacant(folder)


def _create(target: Target, origin: Origin, folder: Path) -> str:
    """Make the folder. Return what it was made from, or an empty string if another run was first."""
    if target.bundled and not origin.names_commit:
        return "the bundled project" if copy_out(target.bundled, folder) else ""
    commit = origin.commit(target)
    url = target.pin(origin.pin).url if target.pins else str(origin.source)
    return f"{url} at {commit[:12]}" if check_out(commit, url, folder) else ""


def _is_elsewhere(target: Target, origin: Origin) -> bool:
    """Whether an existing folder is at another commit than the one asked for. `--source` alone asks for the pin."""
    if not origin.names_commit:
        return False
    try:
        head = git(origin.folder(target), "--git-dir=.git", "rev-parse", "HEAD")
    except GitError:
        return True
    wanted = origin.commit(target) if origin.ref else target.pin(origin.pin).commit
    return head != wanted


def _elsewhere_error(target: Target, origin: Origin) -> UserError:
    given = " and ".join(f"--{name}" for name in ("pin", "ref", "source") if getattr(origin, name))
    return UserError(
        f"{origin.folder(target)} is at another commit than {origin.pin or origin.ref or 'the pin'}; "
        f"name a new folder with --checkout, or leave out {given} to take it as it stands"
    )
