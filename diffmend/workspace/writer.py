"""Changes a checkout's files, all or none, whenever the process dies or the disk fills up.

The journal is written as `staging`, then each new file beside its target. Renaming the journal to `committed` is
the point of no return. Before it, recovery deletes the staged files. After it, recovery renames them into place,
which needs no space.
"""

from __future__ import annotations

import hashlib
import json
import os
import stat
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Iterator, NamedTuple

from diffmend.errors import Conflict, UserError
from diffmend.system.layout import RECORD_FOLDER, path_fault
from diffmend.system.lock import locked
from diffmend.system.notices import log
from diffmend.workspace.record import RECORD, Record, dump_record
from diffmend.workspace.tree import Tree

_FORMAT = 1
_STAGING, _COMMITTED = "journal.staging", "journal.committed"


class Write(NamedTuple):
    """The change of one file. None stands for a file that does not exist."""

    name: str
    old: bytes | None
    new: bytes | None


class Writer:
    def __init__(self, tree: Tree, refusal: str) -> None:
        self.tree = tree
        self.folder = tree.root / RECORD_FOLDER
        self.refusal = refusal  # why nothing can be written, which only matters once something should be

    def commit(self, writes: list[Write], new_record: Record) -> None:
        stored = _read(self.tree.root / RECORD)
        writes = [*writes, Write(RECORD, stored, dump_record(new_record))]
        writes = [write for write in writes if write.old != write.new]
        if not writes:
            return
        self._check(writes)
        steps = [{"name": write.name, "old": _digest(write.old), "remove": write.new is None} for write in writes]
        try:
            _create(self.folder / ".gitignore", b"*\n")
            _create(self.folder / _STAGING, json.dumps({"format": _FORMAT, "steps": steps}).encode())
            _sync(self.folder)
            paths = [self._locate(write.name) for write in writes]
            for write, path in zip(writes, paths):
                if write.new is not None:
                    os.makedirs(path.parent, exist_ok=True)
                    _create(_staged(path), write.new, like=None if write.old is None else path)
            _sync(*(path.parent for path in paths))
            for write, path in zip(writes, paths):
                if _read(path) != write.old:
                    raise UserError(
                        f"{write.name} was edited while diffmend ran; nothing was changed, so run it again"
                    )
            os.replace(self.folder / _STAGING, self.folder / _COMMITTED)
        except BaseException as error:
            with suppress(OSError):
                self._roll_back()
            if isinstance(error, OSError):
                raise UserError(
                    f"cannot write in {self.tree.shown} ({error.strerror}); nothing was changed. Mend that and run the command again"
                ) from None
            raise
        self._finish()

    def recover(self) -> None:
        if not interrupted(self.tree):
            return
        if self.refusal:
            raise UserError(f"an interrupted run must be finished first, but {self.refusal}")
        if (self.folder / _COMMITTED).exists():
            self._finish()
            log.info("Finished an interrupted run.")
        else:
            self._roll_back()
            log.info("Rolled back an interrupted run.")

    def tidy(self) -> None:
        """Empty the record's folder if nothing is recorded. The lock then removes it."""
        if not any((self.folder / name).exists() for name in ("record.json", _STAGING, _COMMITTED)):
            with suppress(OSError):
                os.unlink(self.folder / ".gitignore")

    def _check(self, writes: list[Write]) -> None:
        if self.refusal:
            raise UserError(self.refusal)
        paths = [self._locate(write.name) for write in writes]
        for write, path in zip(writes, paths):
            if paths.count(path) > 1:
                raise UserError(
                    f"{write.name} and another patched file are links to one file; make one of them a copy"
                )
            folder = next(parent for parent in path.parents if parent.exists())
            for each in (path, folder):
                if each.exists() and not _writable(each):
                    raise UserError(_read_only(each))

    def _locate(self, name: str) -> Path:
        if name == RECORD:
            return self.tree.root / name
        # A journal can come with a cloned fork, so it is checked like any other input.
        is_named_by_user = self.tree.single is not None and name == self.tree.single.name
        if path_fault(name) and not is_named_by_user:
            raise Conflict(path_fault(name))
        return self.tree.locate(name)

    def _steps(self, journal: Path) -> list[tuple[Path, str | None, bool]]:
        stored = json.loads(journal.read_bytes())
        if stored["format"] != _FORMAT:
            raise UserError(f"{journal} has format {stored['format']}, not {_FORMAT}; upgrade diffmend to read it")
        return [(self._locate(step["name"]), step["old"], step["remove"]) for step in stored["steps"]]

    def _roll_back(self) -> None:
        journal = self.folder / _STAGING
        # A journal that was cut short has staged nothing yet.
        with suppress(ValueError, KeyError, TypeError, Conflict):
            for path, old, _ in self._steps(journal):
                with suppress(FileNotFoundError):
                    os.unlink(_staged(path))
                if old is None:
                    self._prune(path.parent)
        os.unlink(journal)

    def _finish(self) -> None:
        journal = self.folder / _COMMITTED
        try:
            steps = self._steps(journal)
            _sync(self.folder)
            for path, old, remove in steps:
                to_do = path if remove else _staged(path)
                if not to_do.exists():
                    continue  # this step was made before the interruption
                if _digest(_read(path)) != old:
                    log.info(f"{path} was edited in the meantime and stays as it is; `status` shows what it lacks")
                    if not remove:
                        os.unlink(_staged(path))
                elif remove:
                    os.unlink(path)
                else:
                    os.replace(_staged(path), path)
            for path, _, remove in steps:
                if remove:
                    self._prune(path.parent)
            _sync(*(path.parent for path, _, _ in steps))
            os.unlink(journal)
        except OSError as error:
            raise UserError(
                f"cannot finish writing in {self.tree.shown} ({error.strerror}); mend that and run the command again before you train"
            ) from None
        except (ValueError, KeyError, TypeError, Conflict) as error:
            raise UserError(f"{journal} is damaged ({error}); delete it, then run `status`") from None

    def _prune(self, folder: Path) -> None:
        """Remove the folder and those above it, as far as they are empty."""
        with suppress(OSError):
            while folder not in (self.tree.root, self.folder):
                os.rmdir(folder)
                folder = folder.parent


@contextmanager
def writing(tree: Tree) -> Iterator[Writer]:
    """Lock the tree and clear up after an interrupted run. Plan inside this block, so that the plan stays true."""
    folder = tree.root / RECORD_FOLDER
    if folder.is_symlink() or folder.is_file():
        raise UserError(f"{folder} must be a folder, not a link or a file; move it away")
    with ExitStack() as stack:
        writer = Writer(tree, "" if _writable(tree.root) else _read_only(tree.root))
        try:
            if not writer.refusal:
                stack.enter_context(locked(folder / "lock"))
                stack.callback(writer.tidy)
        except OSError as error:
            writer.refusal = (
                f"cannot take the lock in {folder} ({error.strerror}); mend that, or patch a copy elsewhere"
            )
        writer.recover()
        yield writer


def interrupted(tree: Tree) -> bool:
    return any((tree.root / RECORD_FOLDER / name).exists() for name in (_STAGING, _COMMITTED))


def _writable(path: Path) -> bool:
    # Root may write anywhere, but a tree without write bits was meant to stay as it is.
    return bool(path.stat().st_mode & 0o222) and os.access(path, os.W_OK)


def _read_only(path: Path) -> str:
    return f"{path} is read-only; nothing was changed. Make it writable, or patch a copy"


def _staged(path: Path) -> Path:
    return path.with_name(f".{path.name}.diffmend-new")


def _read(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def _digest(data: bytes | None) -> str | None:
    return None if data is None else hashlib.sha256(data).hexdigest()


def _create(path: Path, data: bytes, like: Path | None = None) -> None:
    """Write a new file through to the disk, with the owner and the mode of the file that it is `like`."""
    with suppress(FileNotFoundError):
        os.unlink(path)  # it could be a link, which a write would follow
    info = like.stat() if like else None
    flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL | getattr(os, "O_BINARY", 0)
    descriptor = os.open(path, flags, 0o600 if info else 0o666)
    try:
        view = memoryview(data)
        while view:
            view = view[os.write(descriptor, view) :]
        if info:
            if hasattr(os, "chown"):
                with suppress(OSError):  # only root may give a file away
                    os.chown(path, info.st_uid, info.st_gid)
            os.chmod(path, stat.S_IMODE(info.st_mode))
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync(*folders: Path) -> None:
    for folder in set(folders):
        with suppress(OSError):  # Windows and some network file systems cannot sync a folder
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
