"""What the watcher sees of a whole run. Reading it needs no torch."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Run(NamedTuple):
    """One start of a script, within a job."""

    switches: tuple[str, ...] = ()  # flags that the script must have, some with `=` and a value
    like: str = ""  # the reference run, in words
    launcher_precision: str = ""
    resumes_at: int = 0  # from the reference run's checkpoint of that step
    by_path: bool = False
    strays: bool = False  # with other files among the images
    may_refuse: str = ""  # a flag that it may name as its reason to stop at start-up
    reads_output: bool = False


class Step(NamedTuple):
    """One step of the optimizer."""

    rates: list[float]  # of each group of weights
    norm: float  # of the gradient that it takes
    dtypes: set[str]  # of the weights
    weights: list[str]  # a digest for each group, once the step is made


class Picture(NamedTuple):
    step: int  # how many were made before it
    pixels: str  # a digest
    stale: int  # trained tensors that its pipeline does not have
    lacks_tokens: bool  # whether a learned token's vector was not looked up


@dataclass
class Course:
    """Of one rank."""

    options: dict[str, Any] = field(default_factory=dict)  # as the script parsed them
    start: list[str] = field(default_factory=list)  # a digest for each group, before the first step
    steps: list[Step] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    sizes: list[list[list[float]]] = field(default_factory=list)  # what each row of each batch was told of its image
    saved: dict[str, str] = field(default_factory=dict)  # a digest of each tensor in the output
    lost: str = ""  # what the output lacks, or gets wrong, if that was asked
    output: str = ""  # what it warned of
