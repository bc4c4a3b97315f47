"""Lists the scripts and launch files that a scan looks at, without what git ignores and without installed libraries."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import Callable, Iterator, NamedTuple, Sequence

from diffmend.errors import UserError
from diffmend.launches import SUFFIXES, is_launch_file
from diffmend.system.notices import log
from diffmend.upstream import git_bytes
from diffmend.workspace import RECORD

_ENDINGS = (".py", ".ipynb", *SUFFIXES)
_OF_AN_ENVIRONMENT = {"pyvenv.cfg", "conda-meta"}
_SKIPPED = {".git", "site-packages", "dist-packages", "node_modules", "__pycache__", ".ipynb_checkpoints"}


class Listing(NamedTuple):
    python: list[Path]
    named_launch_files: list[Path]
    found_launch_files: list[Path]  # in the folders


def files_in(paths: Sequence[Path], is_excluded: Callable[[Path], bool] | None = None) -> Listing:
    """A path that the user names counts, even if git ignores it. Each file comes once, whatever links lead to it."""
    found: dict[str, Path] = {}
    for path in paths:
        if not (path.is_dir() or path.is_file()):
            raise UserError(f"there is no file or folder {path}; check the path")
        files = _below(path) if path.is_dir() else [path]
        for file in files:
            if not (is_excluded and is_excluded(file)):
                found.setdefault(os.path.realpath(file), file)
            elif file == path:
                log.info(f"note: diffmend.ini excludes {file}")
    named = set(map(os.path.realpath, paths))
    listing = Listing([], [], [])
    for real, file in found.items():
        if not is_launch_file(file):
            listing.python.append(file)
        elif real in named:
            listing.named_launch_files.append(file)
        else:
            listing.found_launch_files.append(file)
    return listing


def folders_with_records(top: Path) -> Iterator[Path]:
    """Yield the folders at or below this one in which diffmend has patched something."""
    for folder, _ in _walk(top):
        if os.path.isfile(os.path.join(folder, RECORD)):
            yield Path(folder)


def _walk(top: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder that counts, with the names of its files that count."""
    ignored: set[str] = set()
    for folder, inner, names in os.walk(top, onerror=lambda error: log.info(f"note: not looked into: {error}")):
        is_top = folder == str(top)
        if is_top or ".git" in inner or ".git" in names:
            ignored |= _ignored(folder)
        if not is_top and not _OF_AN_ENVIRONMENT.isdisjoint([*inner, *names]):
            inner.clear()
            continue
        inner[:] = sorted(name for name in inner if name not in _SKIPPED and os.path.join(folder, name) not in ignored)
        scanned = [name for name in names if name.lower().endswith(_ENDINGS)]
        yield folder, sorted(name for name in scanned if os.path.join(folder, name) not in ignored)


def _below(top: Path) -> Iterator[Path]:
    for folder, names in _walk(top):
        for name in names:
            path = os.path.join(folder, name)
            if not os.path.isfile(path):
                continue
            if not os.path.islink(path):
                yield Path(path)
            elif top.resolve() not in Path(path).resolve().parents:  # --fix must not write there unasked
                log.info(f"note: {Path(path)} is not checked, as it is a link out of the folder; name it to scan it")


def _ignored(folder: str) -> set[str]:
    with suppress(UserError):  # no repository, or no git
        options = ["--others", "--ignored", "--exclude-standard", "--directory", "-z"]
        # A repository's own configuration can name a monitor, which git would run.
        listed = git_bytes(Path(folder), b"", "-c", "core.fsmonitor=false", "ls-files", *options)
        return {os.path.join(folder, os.path.normpath(os.fsdecode(name))) for name in listed.split(b"\0") if name}
    return set()
