"""Each module here looks for one kind of fault, and has a `CHECK` that says how.

A check gets what the tracer saw of a run, and returns a `Verdict`. It knows neither the model's family nor the task, so
one check serves every script.
"""

from __future__ import annotations

from typing import Any, Callable, Collection, NamedTuple, Sequence

from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.rows import Row, Trace
from diffmend_plugins.tracer.run_log import Run, RunLog

STEPS, JOB = "steps", "job"  # the two kinds of scenario


class ObservedSteps(NamedTuple):
    """Every row of a scenario of steps."""

    data: TracerData
    ranks: Sequence[Trace]
    longer: Callable[[], ObservedSteps] | None = None  # runs it again, for many more epochs

    @property
    def rows(self) -> list[Row]:
        rows = []
        for rank in self.ranks:
            rows += rank.rows
        return rows

    @property
    def from_the_start(self) -> Trace:
        return self.ranks[0]

    @property
    def source_dropout(self) -> float:
        """The share of rows that are to lose their source image. InstructPix2Pix drops it alone, and with the text."""
        return 2 * float(self.ranks[0].options.get("conditioning_dropout_prob", 0))

    @property
    def caption_dropout(self) -> float:
        options = self.ranks[0].options
        return self.source_dropout or options.get("proportion_empty_prompts", 0) or options.get("cond_dropout_prob", 0)

    def some_rows(self, count: int, what: str) -> str:
        return f"{count} of {len(self.rows)} rows {what}" if count else ""

    def unread(self, count: int, why: str) -> str:
        return f"{why} in {count} of {len(self.rows)} rows" if count else ""


class ObservedJob(NamedTuple):
    """A whole job, of which no row is read."""

    run: Run
    data: TracerData
    ranks: Sequence[RunLog]
    reference: Sequence[RunLog]  # of the run whose weights it must give, if there is one

    @property
    def unbroken(self) -> RunLog:
        """The first rank of the reference run, or of the job's own run where it has no other."""
        return (self.reference or self.ranks)[0]

    @property
    def from_the_start(self) -> RunLog:
        """The first rank of the job's own run, unless that was resumed."""
        return self.reference[0] if self.run.resumes_at else self.ranks[0]


class Verdict(NamedTuple):
    figure: object  # a count, or whether the fault is there
    fault: str = ""  # in words
    gap: str = ""  # what kept it from judging every row
    images: Collection[str | None] = ()  # those that have the fault


class Check(NamedTuple):
    priority: int  # the lowest is the worst fault
    field: str  # under which a cell holds the figure
    mark: str  # for a narrow table; it may have {figure} and {rows}
    judge: Callable[[Any], Verdict]
    nothing: object = 0  # the figure of a run that was not judged
    judges: Collection[str] = (STEPS,)  # the kinds of scenario
    explains: Collection[str] = ("weights",)  # the aspects of a comparison that the cure of its fault may change
