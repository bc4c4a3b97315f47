"""Finds or makes the tree that a command works on."""

from __future__ import annotations

import os
from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

from diffmend import output
from diffmend.catalog import Target
from diffmend.copies import identify
from diffmend.errors import UserError
from diffmend.options import Options
from diffmend.record import read_record
from diffmend.tree import Tree
from diffmend.writer import interrupted, writing


def existing(options: Options, target: Target) -> Tree:
    if options.file:
        return identify(options.file, options.upstream_path, target)
    folder = folder_of(options, target)
    if not _is_there(folder):
        raise UserError(f"there is no checkout at {folder}; name yours with --checkout")
    return Tree(folder)


def created(options: Options, target: Target) -> Tree:
    """The tree to patch, which is made at the pin if it is missing."""
    folder = folder_of(options, target)
    if not options.file and not _is_there(folder):
        origin = _create(options, target, folder)
        if origin:
            output.note(f"Created {folder} from {origin}")
    elif not options.file and _is_elsewhere(options, target, folder):
        raise UserError(
            f"{folder} is at another commit than {options.pin or options.ref}; name a new folder with --checkout"
        )
    return existing(options, target)


@contextmanager
def viewed(options: Options, target: Target) -> Iterator[Tree]:
    """The tree to look at. A missing one is made in a temporary folder."""
    folder = folder_of(options, target)
    if options.file or (_is_there(folder) and not _is_elsewhere(options, target, folder)):
        yield recovered(existing(options, target))
        return
    import tempfile

    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        tree = Tree(Path(scratch, "tree"))
        origin = _create(options, target, tree.root)
        output.note(f"There is no checkout of it at {folder}, so this is a temporary copy of {origin}")
        tree.shown = folder
        yield tree


def with_its_record(tree: Tree) -> Tree:
    """For a `--file` that was patched as a part of a checkout, that checkout. One file must not get two records."""
    if not tree.only or tree.only[0] in read_record(tree):
        return tree
    name, path = tree.only
    depth = path.count("/")
    if not depth or not (tree.root / name).as_posix().endswith(f"/{path}"):
        return tree
    whole = Tree(Path(os.path.normpath(tree.shown.joinpath(*[".."] * depth))), (path, path))
    return whole if whole.root == tree.root.parents[depth - 1] and path in read_record(whole) else tree


def recovered(tree: Tree) -> Tree:
    """Half of an interrupted run must not be taken for the tree's state."""
    if interrupted(tree):
        with writing(tree):
            pass
    return tree


def folder_of(options: Options, target: Target) -> Path:
    if options.pin:
        target.pin(options.pin)
    return options.checkout or Path("upstream", target.name)


def _is_there(folder: Path) -> bool:
    if folder.is_file():
        raise UserError(f"{folder} is a file, not a checkout; patch one script with --file")
    return folder.is_dir() and any(folder.iterdir())


def commit_of(options: Options, target: Target) -> str:
    from diffmend import cache

    if options.ref:
        return cache.fetch_ref(options.source or target.pin(None).url, options.ref)
    return cache.fetch_pin(target.pin(options.pin), options.source)


def _create(options: Options, target: Target, folder: Path) -> str:
    """Says what the folder was made from, or nothing if another run was first."""
    from diffmend import cache

    if target.bundled and not (options.pin or options.ref or options.source):
        return "the bundled project" if cache.copy_out(target.bundled, folder) else ""
    commit = commit_of(options, target)
    url = target.pin(options.pin).url if target.pins else str(options.source)
    return f"{url} at {commit[:12]}" if cache.check_out(commit, url, folder) else ""


def _is_elsewhere(options: Options, target: Target, folder: Path) -> bool:
    """Whether the default folder is at another commit than the one asked for. A named folder counts as it stands."""
    if not (options.pin or options.ref):
        return False
    if options.checkout:
        output.note(f"{folder} exists, so it is taken as it stands, whatever --pin or --ref says")
        return False
    from diffmend.git import GitError, git

    try:
        head = git(folder, "--git-dir=.git", "rev-parse", "HEAD")
    except GitError:
        return True
    return head != (commit_of(options, target) if options.ref else target.pin(options.pin).commit)
