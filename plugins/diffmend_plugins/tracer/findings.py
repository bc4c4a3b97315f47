"""What the rows of a traced run say."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from diffmend_plugins.tracer.data import TracerData

Steps = Sequence[Sequence["tuple[str | None, str | None]"]]


class Findings(NamedTuple):
    rows: int
    mispaired: int
    unused: list[str]

    @property
    def faults(self) -> list[str]:
        found = [f"{self.mispaired} of {self.rows} rows mispaired"] if self.mispaired else []
        return found + ([f"never used: {', '.join(self.unused)}"] if self.unused else [])


def findings(data: TracerData, ranks: Sequence[Steps]) -> Findings:
    rows = [row for steps in ranks for step in steps for row in step]
    mispaired = sum(image is None or data.expected[image] != caption for image, caption in rows)
    used = {image for image, _ in rows}
    return Findings(len(rows), mispaired, [name for name in data.expected if name not in used])
