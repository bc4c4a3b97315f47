"""Each module has a `CHECK`, which judges what was observed. It knows neither the family nor the task."""

from __future__ import annotations

from typing import Any, Callable, Collection, NamedTuple, Sequence

from diffmend_plugins.tracer.course import Course, Run
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.rows import Row, Trace


class Observed(NamedTuple):
    data: TracerData
    ranks: Sequence[Trace]
    longer: Callable[[], Observed] | None = None  # runs it again, for many more epochs

    @property
    def rows(self) -> list[Row]:
        return [row for rank in self.ranks for step in rank.steps for row in step]

    @property
    def source_dropout(self) -> float:
        """The share of rows that are to lose their source image. InstructPix2Pix drops it alone, and with the text."""
        return 2 * float(self.ranks[0].options.get("conditioning_dropout_prob", 0))

    @property
    def caption_dropout(self) -> float:
        return self.source_dropout or self.ranks[0].options.get("proportion_empty_prompts", 0)

    def some_rows(self, count: int, what: str) -> str:
        return f"{count} of {len(self.rows)} rows {what}" if count else ""

    def unread(self, count: int, why: str) -> str:
        return f"{why} in {count} of {len(self.rows)} rows" if count else ""


class Watched(NamedTuple):
    """A whole job, of which no row is read."""

    run: Run
    data: TracerData
    ranks: Sequence[Course]
    reference: Sequence[Course]  # of the run whose weights it must give, if there is one


class Verdict(NamedTuple):
    figure: object
    fault: str = ""
    gap: str = ""  # what kept it from judging every row
    images: Collection[str | None] = ()  # those that have the fault


class Check(NamedTuple):
    rank: int  # the lowest is the worst fault
    field: str  # under which a cell holds the figure
    mark: str  # for a narrow table; it may have {figure} and {rows}
    judge: Callable[[Any], Verdict]
    nothing: object = 0  # the figure of a run that was not judged
    is_of_job: bool | None = False  # whether it judges what was `Watched`, and not `Observed`; None for both
    explains: Collection[str] = ("weights",)  # the aspects of a comparison that the cure of its fault may change
