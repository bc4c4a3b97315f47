"""A lock between processes, so that two runs of diffmend never write to one checkout or cache entry at once.

The operating system releases the lock when its holder dies, so a lock is never stale.
"""

from __future__ import annotations

import errno
import os
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Iterator

from diffmend.system.notices import log


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock `path`. Its folder is made if need be; the file goes afterwards, and the folder if it is empty."""
    descriptor = _acquire(path)
    try:
        yield
    finally:
        # POSIX must unlink while it holds the lock. Windows can only once nobody has the file open.
        if sys.platform == "win32":
            os.close(descriptor)
        with suppress(OSError):
            os.unlink(path)
            os.rmdir(path.parent)
        if sys.platform != "win32":
            os.close(descriptor)


def _acquire(path: Path) -> int:
    waited = False
    while True:
        with suppress(FileExistsError):
            os.mkdir(path.parent)
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
        except FileNotFoundError:
            continue  # the last holder has just removed the folder
        try:
            while not _try_lock(descriptor):
                if not waited:
                    log.info(f"Waiting for another diffmend, which holds {path}")
                waited = True
                time.sleep(0.02)
            # The last holder may have unlinked the file that we waited on.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), os.stat(path)):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            os.lockf(descriptor, os.F_TLOCK, 0)
    except OSError as error:
        if error.errno not in (errno.EACCES, errno.EAGAIN):
            raise
        return False
    return True
