"""Holds what was seen of the VAE's trainer. Reading it needs no torch."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple, Sequence

from diffmend_plugins.audit.pyramid_vae.data import Data
from diffmend_plugins.audit.pyramid_vae.jobs import Job
from diffmend_plugins.tracer.run_log import Look, RunLog

VAE, DISCRIMINATOR = "the VAE", "the discriminator"


class Batch(NamedTuple):
    rows: list[Look]
    frames: int  # that the VAE got
    frames_back: int


class Update(NamedTuple):
    """One step of one of the two optimizers."""

    of: str
    step: int  # counted from the start of this run
    rate: float
    betas: tuple[float, ...]
    norm: float  # of the gradient
    weights: str  # a digest, once it is made


@dataclass
class VaeLog(RunLog):
    """What one rank did."""

    batches: list[Batch] = field(default_factory=list)
    updates: list[Update] = field(default_factory=list)


class Observed(NamedTuple):
    run: Job
    data: Data
    ranks: Sequence[VaeLog]
    reference: Sequence[VaeLog]

    @property
    def whole(self) -> Sequence[VaeLog]:
        """The ranks of the job's own run, or of the unbroken one if it was resumed."""
        return self.reference if self.run.resumes else self.ranks

    @property
    def from_the_start(self) -> VaeLog:
        return self.whole[0]
