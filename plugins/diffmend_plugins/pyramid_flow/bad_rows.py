"""Lets Pyramid-Flow's datasets skip and name a row that fails to load, and stop when there are too many."""

from __future__ import annotations

import sys
from typing import Any, Sequence

import torch


class BadRows:
    """Skips and names a row that fails to load, until more than the dataset's `max_bad_share` of the rows have."""

    def __init__(self, rows: Sequence[Any]) -> None:
        self.rows, self.searching = rows, False
        # In shared memory, since each pass over the data starts new workers with their own copy of this object.
        self.read, self.failed = torch.zeros(2, len(rows), dtype=torch.bool).share_memory_()

    def note(self, index: int) -> None:
        self.read[index % len(self.rows)] = True  # a dataset may go through its rows several times in one pass

    def files(self, index: int) -> str:
        row = self.rows[index] if isinstance(self.rows[index], dict) else {}
        return ", ".join(str(row[key]) for key in ("image", "latent", "text_fea") if key in row) or f"row {index + 1}"

    def skip(self, dataset: Any, index: int, error: Exception) -> Any:
        """Returns the sample that takes the row's place."""
        count = min(len(self.rows), len(dataset)) if hasattr(dataset, "__len__") else len(self.rows)
        index %= len(self.rows)
        if not self.failed[index]:
            self.failed[index] = True
            # `print` is muted on all ranks but the first.
            sys.stderr.write(f"WARNING: skipping {self.files(index)} ({type(error).__name__}: {error})\n")
        failed, read = self.failed.nonzero().flatten().tolist(), int(self.read.sum())
        share = getattr(dataset, "max_bad_share", 0.01)
        # Data with half that share runs ten failures ahead of it on fewer than 4 ranks in a million.
        if len(failed) == count or len(failed) > min(share * count, share * read + 10):
            raise RuntimeError(
                f"{len(failed)} of the {read} rows read so far failed to load, and max_bad_share is {share}. "
                "Mend or remove them, or raise --max_bad_share:\n  " + "\n  ".join(map(self.files, failed[:20]))
            ) from error
        if self.searching:  # the loop below goes on, where recursion would overflow the stack
            return None
        self.searching, sample = True, None
        try:
            while sample is None:
                # A prime stride reaches every row, and the same one on each rank and in a resumed run.
                index = (index + 2654435761) % count
                sample = dataset[index]
        finally:
            self.searching = False
        return sample


class BadFiles:
    """Names a row of the VAE's data that fails to load, and stops the run once more than `max_bad_share` have."""

    def __init__(self, count: int) -> None:
        # In shared memory, since each pass over the data starts new workers with their own copy of this object.
        self.read, self.failed = torch.zeros(2, count, dtype=torch.bool).share_memory_()

    def note(self, index: int) -> None:
        self.read[index % len(self.read)] = True

    def report(self, dataset: Any, index: int, files: object, error: Exception) -> None:
        count = len(self.failed)
        if not self.failed[index % count]:
            self.failed[index % count] = True
            sys.stderr.write(f"WARNING: skipping {files} ({type(error).__name__}: {error})\n")
        failed, read = int(self.failed.sum()), int(self.read.sum())
        share = getattr(dataset, "max_bad_share", 0.01)
        if failed == count or failed > min(share * count, share * read + 10):
            raise RuntimeError(
                f"{failed} of the {read} rows read so far failed to load, and max_bad_share is {share}. "
                f"Mend or remove them, or raise --max_bad_share. The last one is\n  {files}"
            ) from error
