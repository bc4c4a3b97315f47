"""Reads the versions that upstream's files have had, from a clone that holds every commit but only those files."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable, NamedTuple, Sequence

from diffmend.upstream.client import git, git_bytes

_NO_BLOBS = "--filter=blob:none"
_LOG = ("--format=%H %ct", "--raw", "--no-abbrev", "--no-renames")


class Change(NamedTuple):
    """One commit's change of one file."""

    commit: str
    time: int
    blob: str  # the file as the commit leaves it


class History:
    def __init__(self, repository: Path) -> None:
        self.repository = repository

    @classmethod
    def cloned(cls, url: str, commits: Sequence[str], repository: Path) -> History:
        """Clone the default branch and the tags, and fetch these commits, which need not lie on either."""
        git(
            repository.parent,
            "clone",
            "--progress",
            "--bare",
            "--single-branch",
            _NO_BLOBS,
            "--",
            url,
            str(repository),
        )
        git(repository, "--git-dir=.", "fetch", "--progress", "--tags", "origin", *commits)
        return cls(repository)

    def changes(self, path: str, commits: Sequence[str]) -> list[Change]:
        """Return the file's changes in the history of these commits, the default branch and the tags, the newest first."""
        return self._log(path, "--full-history", "-m", "HEAD", "--tags", *commits)

    def changes_up_to(self, path: str, commit: str) -> list[Change]:
        """Return the file's changes on the line that leads to this commit, the oldest first."""
        return self._log(path, "--first-parent", "-m", "--reverse", commit)

    def releases(self) -> dict[str, int]:
        """Return the time of each tag's commit, the lowest version first."""
        fields = "--format=%(refname:short) %(committerdate:unix)%(*committerdate:unix)"
        lines = git(self.repository, "for-each-ref", "--sort=version:refname", fields, "refs/tags").splitlines()
        return {tag: int(time) for tag, time in map(str.split, lines)}

    def time_of(self, commit: str) -> int:
        return int(git(self.repository, "log", "-1", "--format=%ct", commit))

    def blob_at(self, commit: str, path: str) -> str:
        """Return an empty string where the commit has no such file."""
        return "".join(git(self.repository, "ls-tree", commit, "--", path).split()[2:3])

    def fetch(self, blobs: Iterable[str]) -> None:
        """Git would fetch each blob when it is read. Asking for all at once is far quicker."""
        present = set(git(self.repository, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split())
        wanted = "".join(f"{blob}\n" for blob in set(blobs) - present)
        if wanted:
            options = ["--quiet", "--no-tags", "--no-write-fetch-head", _NO_BLOBS, "--stdin", "origin"]
            git_bytes(self.repository, wanted.encode(), "-c", "fetch.negotiationAlgorithm=noop", "fetch", *options)

    def read(self, blob: str) -> bytes:
        return git_bytes(self.repository, b"", "cat-file", "blob", blob)

    def _log(self, path: str, *options: str) -> list[Change]:
        changes, commit, time = [], "", ""
        for line in git(self.repository, "log", *_LOG, *options, "--", path).splitlines():
            if line.startswith(":"):
                blob = line.split()[3]
                if blob.strip("0"):  # all zeros say that the file was deleted
                    changes.append(Change(commit, int(time), blob))
            elif line:
                commit, time = line.split()
        return changes
