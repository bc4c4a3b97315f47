"""Describes one run of a job, and holds what the watcher saw of it. Reading these needs no torch."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from diffmend_plugins.tracer.summary import Summary

# What a run may start from: a model that predicts the velocity; the usual one with another VAE; the reference run's
# output; the usual one, at a path where the same command has just met one with other weights.
VELOCITY, OTHER_VAE, OWN_OUTPUT, REPLACED = "velocity", "other-vae", "own-output", "replaced"
CACHED = "cached"  # the usual model, on which the same command has just run
LATER = "later"  # the family's later generation
OTHER_WEIGHTS = "other-weights"
FP16_FILES = "fp16-files"  # the usual model with the file names of its variant `fp16`, as a download of that has them
BASE_FOLDER = "{base}"  # in a switch, it stands for the folder of the model that the run starts from
# Models whose last timestep has no signal left, which predict the noise or the velocity.
ZERO_SNR, ZERO_SNR_VELOCITY = "zero-snr", "zero-snr-velocity"
DEEPSPEED, FSDP = "deepspeed", "fsdp"


class Run(NamedTuple):
    """One start of a script, within a job."""

    switches: tuple[str, ...] = ()  # flags that the script must have, some with `=` and a value
    like: str = ""  # the reference run, in words
    launcher_precision: str = ""
    engine: str = ""  # DEEPSPEED or FSDP, if the launcher wraps the model in one
    resumes_at: int = 0  # from the reference run's checkpoint of that step
    by_path: bool = False
    strays: bool = False  # with other files among the images
    untidy: bool = False  # with other files among the checkpoints
    may_refuse: str = ""  # words of a reason for which it may stop at start-up
    must_act: str = ""  # a flag that must give it other weights than the reference run
    reads_output: bool = False
    compares: str = ""  # "inference" to hold it against its own pipeline; "crops", "motion" or "arithmetic"
    base: str = ""  # one of the above, or else the usual model
    ambient: int = 0  # picks the random state that the process starts in


class OptimizerStep(NamedTuple):
    """One step of the optimizer."""

    rates: list[float]  # of each group of weights
    norm: float  # of the gradient that it takes
    dtypes: set[str]  # of the weights
    weights: list[str]  # a digest for each group, once the step is made
    batches: int = 1  # whose gradients it takes


class Picture(NamedTuple):
    step: int  # how many were made before it
    pixels: str  # a digest
    stale: int  # trained tensors that its pipeline does not have
    lacks_tokens: bool  # whether a learned token's vector was not looked up
    prediction_type: str = ""  # that its scheduler assumes


class Alarm(NamedTuple):
    """What one check of `watch` has found, or why it has failed."""

    check: str
    message: str
    has_failed: bool = False

    @property
    def text(self) -> str:
        return f"{self.message} [{self.check}]"


class Look(NamedTuple):
    """The greys of a picture that a model is given, from 0 to 255."""

    top: float
    bottom: float


class Mixture(NamedTuple):
    """The shares of latent and noise at one timestep, in the denoiser's input and in the output that the loss asks for."""

    level: float  # what the denoiser is told
    signal: float
    noise: float
    asked_signal: float
    asked_noise: float
    weight: float  # in the loss


class Comparison(NamedTuple):
    """Where training and inference part, in words."""

    conditioning: str = ""
    target: str = ""
    crop: str = ""
    motion: str = ""
    gap: str = ""  # what kept them from being compared


@dataclass
class RunLog:
    """What one rank did."""

    options: dict[str, Any] = field(default_factory=dict)  # as the script parsed them
    start: list[str] = field(default_factory=list)  # a digest for each group, before the first step
    steps: list[OptimizerStep] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    sizes: list[list[list[float]]] = field(default_factory=list)  # what each row of each batch was told of its image
    saved: dict[str, str] = field(default_factory=dict)  # a digest of each tensor in the output
    lost: str = ""  # what the output lacks, or gets wrong, if that was asked
    unlike_adapter: str = ""  # how the LoRA that its pipeline loads differs from the trained one
    step_gradients: list[dict[str, str]] = field(default_factory=list)  # on several ranks, a digest for each weight
    changed_at_start: list[str] = field(default_factory=list)  # the denoiser's weights that were not the base model's
    gradients: dict[str, bool] = field(default_factory=dict)  # the denoiser's weights that get one, and if it is used
    alarms: list[Alarm] = field(default_factory=list)
    summary: Summary = field(default_factory=Summary)
    comparison: Comparison = field(default_factory=Comparison)
    uploaded: list[str] = field(default_factory=list)  # the names of the files that went to the Hub
    cards: list[str] = field(default_factory=list)  # the repositories for which it began a model card
    looks: list[Look] = field(default_factory=list)
    mixtures: list[Mixture] = field(default_factory=list)
    scheduler: dict[str, Any] = field(default_factory=dict)  # the base model's config, beside the mixtures
    output: str = ""  # what it warned of
