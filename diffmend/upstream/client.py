"""The only module that runs git.

It keeps git from asking for a password and from running hooks, passes its progress on, and turns a failure into one line.
"""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
from pathlib import Path
from typing import Sequence

from diffmend.errors import UserError
from diffmend.system.notices import log

# Set inside a git hook or alias, these would turn every command on the user's own repository.
_INHERITED = (
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
)
_PROGRESS = re.compile(r"(remote: )?[A-Z][a-z]+ (objects|deltas|files): |remote: Total ")


class GitError(UserError):
    pass


def git(folder: Path, *arguments: str) -> str:
    """Run git in a folder, and return its output as text."""
    return git_bytes(folder, b"", *arguments).decode("utf-8", "replace").strip()


def merge_texts(texts: Sequence[str], own_label: str, other_label: str) -> str:
    """Merge one's own text, the common ancestor and the other text, which are given in that order."""
    labels = ["-L", own_label, "-L", "their common ancestor", "-L", other_label]
    with tempfile.TemporaryDirectory(prefix="diffmend-merge-") as scratch:
        for number, text in enumerate(texts):
            Path(scratch, str(number)).write_bytes(text.encode("utf-8", "surrogateescape"))
        # Its status is the number of conflicts, up to 127.
        result = git_bytes(Path(scratch), b"", "merge-file", "--stdout", *labels, "0", "1", "2", highest_status=127)
    return result.decode("utf-8", "surrogateescape")


def git_bytes(folder: Path, given: bytes, *arguments: str, highest_status: int = 0) -> bytes:
    """Run git in a folder with `given` as its input, and return its output. A higher exit status is an error."""
    environment = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    # Pins are SHA-1, and a repository that is made with another hash cannot fetch them.
    environment.update(GIT_TERMINAL_PROMPT="0", LC_ALL="C", GIT_DEFAULT_HASH="sha1")
    command = ["git", "-C", str(folder), "-c", f"core.hooksPath={os.devnull}", "-c", "gc.auto=0", *arguments]
    if folder.name.endswith(".git") and (folder / "HEAD").is_file():
        command.insert(3, "--git-dir=.")  # `safe.bareRepository` can forbid finding a bare one by itself
    # With input and output in files, no pipe can fill up while the progress is read.
    with tempfile.TemporaryFile() as stdin, tempfile.TemporaryFile() as stdout:
        stdin.write(given)
        stdin.seek(0)
        try:
            process = subprocess.Popen(
                command,
                env=environment,
                stdin=stdin,
                stdout=stdout,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
            )
        except FileNotFoundError:
            raise UserError(
                "git is not on the PATH; install it, or download the code yourself and pass --checkout DIR"
            ) from None
        messages = []
        with process:
            for line in map(str.strip, process.stderr or ()):
                if _PROGRESS.match(line):
                    log.debug(line)
                elif line:
                    messages.append(line)
        log.debug("")
        if not 0 <= process.returncode <= highest_status:
            errors = [line for line in messages if line.startswith(("fatal:", "error:"))]
            reasons = errors or messages or [f"git {arguments[0]} failed with status {process.returncode}"]
            raise GitError(reasons[0])
        stdout.seek(0)
        return stdout.read()
