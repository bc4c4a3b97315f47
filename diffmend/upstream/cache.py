"""Fetches single commits into the user's cache, and makes checkouts from there.

Each commit is a bare repository of depth 1, named after its hash. A repository or a checkout is built under another name
and then renamed, so a run that is killed never leaves half of one.
"""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import stat
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from diffmend.errors import UserError
from diffmend.patchfile import Pin
from diffmend.system import layout
from diffmend.system.lock import locked
from diffmend.system.notices import log
from diffmend.upstream.client import GitError, git
from diffmend.upstream.history import History

_REF = "refs/diffmend/fetched"


def is_cached(pin: Pin) -> bool:
    return repository_of(pin.commit).is_dir()


def fetch_pin(pin: Pin, source: str | None = None) -> str:
    """Make sure that the cache has the pin's commit, with the pin's tree, and return the commit."""
    if not is_cached(pin) or not _is_whole(pin.commit):
        fetched = fetch_ref(source or pin.url, pin.commit)
        if fetched != pin.commit:
            raise UserError(f"{source or pin.url} gave commit {fetched}, but the pin is {pin.commit}; check the pin")
    tree = git(repository_of(pin.commit), "rev-parse", f"{pin.commit}^{{tree}}")
    if tree != pin.tree:
        raise UserError(f"commit {pin.commit[:12]} has tree {tree}, but the pin says {pin.tree}; check the pin")
    return pin.commit


def fetch_ref(url: str, ref: str) -> str:
    """Fetch a commit, tag or branch at depth 1, and return the commit."""
    if not re.fullmatch(r"[^-+:*\s][^:*\s]*", ref):
        raise UserError(f"'{ref}' is not the name of a commit, tag or branch")
    shown = _without_token(url)
    url = os.path.abspath(url) if os.path.exists(url) else url
    with _scratch(layout.cache_folder() / f"fetch-{_short(url + ref)}") as scratch:
        scratch.mkdir()
        git(scratch, "init", "--quiet", "--bare", "--template=")
        log.info(f"Fetching {ref} from {shown}")
        try:
            options = ["--progress", "--keep", "--no-tags", "--depth=1"]
            git(scratch, "--git-dir=.", "fetch", *options, "--", url, f"{ref}:{_REF}")
            commit = git(scratch, "--git-dir=.", "rev-parse", f"{_REF}^{{commit}}")
        except GitError as error:
            advice = "check the address and the network"
            if re.search(r"not our ref|couldn't find remote ref|unadvertised", str(error)):
                advice = "check the repository and the full name of the commit"
            raise UserError(
                f"cannot fetch {ref} from {shown} ({error}); {advice}, or name a mirror with --source"
            ) from None
        with locked(layout.cache_folder() / "locks" / commit):
            if not _is_whole(commit):
                _remove(repository_of(commit))
                os.rename(scratch, repository_of(commit))
    return commit


def history_of(pin: Pin, source: str | None = None) -> History:
    """Return upstream's history, which is cloned once for each pin and address."""
    url = source or pin.url
    shown = _without_token(url)
    url = os.path.abspath(url) if os.path.exists(url) else url
    repository = layout.cache_folder() / f"history-{_short(url + pin.commit)}.git"
    with _scratch(repository) as scratch:
        if not repository.is_dir():
            log.info(f"Fetching the history of {shown}")
            try:
                History.cloned(url, [pin.commit], scratch)
            except GitError as error:
                advice = "check the address and the network, or name a mirror with --source"
                raise UserError(f"cannot fetch the history of {shown} ({error}); {advice}") from None
            os.rename(scratch, repository)
    return History(repository)


def check_out(commit: str, url: str, folder: Path) -> bool:
    """Make a git checkout of a cached commit. Return False if another run has made the folder in the meantime."""
    with _scratch(folder) as scratch:
        if not is_vacant(folder):
            return False
        scratch.mkdir()
        git(scratch, "init", "--quiet", "--template=")
        shutil.copytree(repository_of(commit) / "objects", scratch / ".git" / "objects", dirs_exist_ok=True)
        with suppress(FileNotFoundError):  # a first commit has no history to leave out
            shutil.copyfile(repository_of(commit) / "shallow", scratch / ".git" / "shallow")
        try:
            git(scratch, "checkout", "--quiet", "--detach", commit)
        except GitError as error:
            raise UserError(
                f"cannot check out {commit[:12]} ({error}); free some space, or delete {repository_of(commit)}"
            ) from None
        git(scratch, "remote", "add", "--", "origin", url)
        _move_in(scratch, folder)
    return True


def copy_out(project: Path, folder: Path) -> bool:
    """Like `check_out`, for a bundled project."""
    with _scratch(folder) as scratch:
        if not is_vacant(folder):
            return False
        # Modes are not copied: an installed package may be read-only.
        for path in project.rglob("*"):
            if path.is_file() and "__pycache__" not in path.parts:
                copy = scratch / path.relative_to(project)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
        _move_in(scratch, folder)
    return True


def is_vacant(folder: Path) -> bool:
    return not folder.exists() or (folder.is_dir() and not any(folder.iterdir()))


def repository_of(commit: str) -> Path:
    """Return the bare repository that holds a cached commit."""
    return layout.cache_folder() / f"{commit}.git"


def _is_whole(commit: str) -> bool:
    try:
        git(repository_of(commit), "--git-dir=.", "cat-file", "-e", f"{commit}^{{tree}}")
    except GitError:
        return False
    return True


def _without_token(url: str) -> str:
    return re.sub(r"//[^/@]*@", "//", url)


def _short(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Yield a locked place beside `folder` to build it in, so that a half-made folder never has the real name."""
    folder = Path(os.path.realpath(folder))
    folder.parent.mkdir(parents=True, exist_ok=True)
    with locked(folder.with_name(f".{folder.name}.diffmend-new") / "lock"):
        scratch = folder.with_name(f".{folder.name}.diffmend-new") / "tree"
        _remove(scratch)  # left by a run that was killed
        try:
            yield scratch
        finally:
            _remove(scratch)


def _move_in(scratch: Path, folder: Path) -> None:
    folder = Path(os.path.realpath(folder))
    if folder == Path.cwd() or os.path.ismount(folder):
        raise UserError(f"{folder} is empty and in use; name a new folder inside it with --checkout")
    if folder.exists():
        folder.rmdir()
    os.rename(scratch, folder)


def _remove(folder: Path) -> None:
    def unlock(remove: Any, path: str, _: object) -> None:
        os.chmod(path, stat.S_IRWXU)  # Windows will not delete git's read-only packs
        remove(path)

    if folder.exists():
        shutil.rmtree(folder, onerror=unlock)
