"""A scenario is one way to run a training script. This module has the class, and the scenarios that all tasks share.

A scenario says *what* is tried, such as prior preservation at a batch of 2. Its task knows *how* to tell that to one
kind of script. There are two kinds of scenario:

- A scenario of *steps* trains for two epochs, and the tracer reads every row of every batch.
- A *job* has a `run`. It is watched from outside and nothing is replaced, so its weights can be held against those of
  a `reference` run, such as one that was never stopped.

Users type a scenario's name, so the names stay. Give a new one a name that explains itself.
"""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Collection, Iterable, Mapping, NamedTuple, Protocol

from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import DEEPSPEED, FSDP, ZERO_SNR, ZERO_SNR_VELOCITY, Run

EPOCHS = 2
EPOCH_FLAGS = ("--num_train_epochs", "--num_epochs")
ENCODER, FP16, ADAM8 = "--train_text_encoder", "--mixed_precision=fp16", "--use_8bit_adam"
BF16, PRODIGY, SNR = "--mixed_precision=bf16", "--optimizer=prodigy", "--snr_gamma=5"
_TINY_NORM = "--max_grad_norm=0.00001"
_ONE_MODEL = "DeepSpeed trains one model alone"  # the reason for which a script may refuse it
_LIBRARIES = {ADAM8: "bitsandbytes", PRODIGY: "prodigyopt", DEEPSPEED: "deepspeed"}  # that a run may need
WEIGHTING = {"--weighting_scheme": "sigma_sqrt", "--snr_gamma": 0.05}  # so low a gamma weighs most timesteps


class Task(Protocol):
    """Knows the flags and the data of one kind of script. `options` are the flags that the script at hand has."""

    def fits(self, scenario: Scenario, options: Collection[str]) -> bool:
        """Whether the script has what the scenario needs, beyond the flags that the scenario names itself."""

    def data(self, scenario: Scenario, folder: Path, options: Collection[str]) -> TracerData: ...

    def flags(self, scenario: Scenario, run: Run | None, data: TracerData, options: Collection[str]) -> list[object]:
        """`run` is one run of a job, or None for a scenario of steps."""


class Scenario(NamedTuple):
    name: str
    about: str  # in words that stand on their own, for the reports
    task: Any = None  # a `Task`; `for_task` gives it to a shared scenario
    batch: int = 2
    images: int = 5
    ranks: int = 1
    seeded: bool = True
    switches: tuple[str, ...] = ()  # flags that are passed as they stand, some with `=` and a value
    any_of: Mapping[str, object] = {}  # flags with their values, of which the script must have one
    needs: tuple[str, ...] = ()  # flags that are not passed, but that the script must have
    lacks: tuple[str, ...] = ()  # flags that the script must not have

    # The data. A task ignores what its scripts have no use for.
    prior: bool = False  # with class images
    class_images: int = 5
    captions: bool = False  # a caption for each image
    caption_column: str = "text"
    cached: bool = False  # with the latent cache and captions, where the script has them
    rare_shape: bool = False  # one image has a bucket of its own
    sources: str = ""  # "dark" or "bright", where the scenario is about source images
    flaw: str = ""  # in the table, as `TracerData` has it
    formats: bool = False  # each picture has another format

    # A job.
    run: Run | None = None
    reference: Run | None = None
    epochs: int = EPOCHS
    accumulation: int = 1
    stop: int = 0  # the step of its checkpoint, if it saves any
    by_epochs: bool = False  # without --max_train_steps, and with --validation_epochs alone
    each_flag: bool = False  # it stands for one run with each of the script's flags

    @property
    def is_job(self) -> bool:
        return self.run is not None

    @property
    def saves_encoders(self) -> bool:
        """Whether its checkpoint holds text encoders, which DreamBooth's scripts tell apart by their real widths."""
        is_dreambooth = getattr(self.task, "tells_encoders_by_width", False)
        return bool(is_dreambooth and self.stop and self.run and ENCODER in self.run.switches)

    def fits(self, options: Collection[str]) -> bool:
        """Whether a script with these flags can be run in this scenario."""
        needs = [*self.needs, *map(flag_of, self.switches)]
        if self.stop:
            needs += ["--checkpointing_steps", "--resume_from_checkpoint"]
        if not has_all(needs, options) or any(flag in options for flag in self.lacks):
            return False
        if self.any_of and not any(flag in options for flag in self.any_of):
            return False
        used = [*self.run.switches, self.run.engine] if self.run else []
        if not all(find_spec(library) for word, library in _LIBRARIES.items() if word in used):
            return False
        return bool(self.task.fits(self, options))

    def data(self, folder: Path, options: Collection[str]) -> TracerData:
        data: TracerData = self.task.data(self, folder, options)
        return data

    def flags(self, data: TracerData, options: Collection[str], run: Run | None = None) -> list[object]:
        """Return the script's flags. For a job they are those of its own run, unless another is given."""
        return list(self.task.flags(self, run or self.run, data, options))


def for_task(task: Task, scenarios: Iterable[Scenario]) -> dict[str, Scenario]:
    return {scenario.name: scenario._replace(task=task) for scenario in scenarios}


def flag_of(switch: str) -> str:
    return switch.partition("=")[0]


def has_all(flags: Iterable[str], options: Collection[str]) -> bool:
    return all(flag in options for flag in flags)


def words_of(flags: Mapping[str, object], options: Collection[str]) -> list[object]:
    """Return those of the flags that the script has, each followed by its value unless that is True."""
    words: list[object] = []
    for flag, value in flags.items():
        if flag in options:
            words += [flag] if value is True else [flag, value]
    return words


def job(name: str, about: str, run: Run, reference: Run | None = None, **settings: Any) -> Scenario:
    defaults: dict[str, Any] = {"batch": 1, "images": 2, "class_images": 2}
    return Scenario(name, about, run=run, reference=reference, **{**defaults, **settings})


def resumed(name: str, about: str, *switches: str, stop: int = 3, by_path: bool = False) -> Scenario:
    """An epoch has three batches in two steps, so an odd step lies in the middle of one."""
    run = Run(switches, "a run that never stopped", resumes_at=stop, by_path=by_path)
    return job(name, about, run, Run(switches), images=3, epochs=3, accumulation=2, stop=stop)


def validating(name: str, about: str, validation: str, *switches: str) -> Scenario:
    """`validation` is the switch that turns it on."""
    run = Run((*switches, validation), "a run that does not validate", reads_output=FP16 not in switches)
    return job(name, about, run, Run(switches))


PLAIN = Scenario("plain", "5 images in batches of 2")
FEW = Scenario("few", "3 images in batches of 4", batch=4, images=3)
TRAINED_ENCODER = Scenario("enc", "a trained text encoder", switches=(ENCODER,))
TWO_RANKS = Scenario("ranks", "two ranks, without a seed", batch=1, images=4, ranks=2, seeded=False)
TWO_RANKS_ENCODER = Scenario(
    "r+enc", "two ranks and a trained text encoder", batch=1, images=4, switches=(ENCODER,), ranks=2
)

RESUME = resumed("resume", "stopped and resumed in the middle of an epoch")
RESUME_BY_PATH = resumed(
    "path", "resumed after an epoch, from a checkpoint that is named by its path", stop=2, by_path=True
)
RESUME_TWO_RANKS = resumed("res+r", "resumed on two ranks, among which the batches do not divide", stop=1)._replace(
    images=5, ranks=2
)
RESUME_ADAM8 = resumed("adam8", "resumed with 8-bit Adam", ADAM8, stop=1)._replace(images=2, epochs=1, accumulation=1)
LAUNCHER_FP16 = job(
    "launch16", "float16 from the launcher", Run(like="a run with the flag", launcher_precision="fp16"), Run((FP16,))
)
ADAPTERS = [
    job("rank", "a LoRA of another rank, and how it loads", Run(("--rank=2",), reads_output=True)),
    job("rank+enc", "a LoRA of another rank in a text encoder too", Run(("--rank=2", ENCODER), reads_output=True)),
    job("alpha", "a LoRA whose alpha is not its rank, and how it loads", Run(("--lora_alpha=3",), reads_output=True)),
]
TINY_NORM = job("clip", "a tiny --max_grad_norm", Run((_TINY_NORM,)))
SAME_SEED = job("seed", "the same seed in another process", Run(like="another run with that seed", ambient=1), Run())
INFERENCE = job(
    "infer", "one image and prompt, in training and in its pipeline", Run(compares="inference"), images=1, epochs=3
)
CENTRE_CROP = job("centre", "a tall image with --center_crop", Run(("--center_crop",), compares="crops"), images=1)
RANDOM_CROP = job("crop", "a tall image without --center_crop", Run(compares="crops"), images=1)


def _under(engine: str, scenario: Scenario) -> Scenario:
    assert scenario.run
    assert scenario.reference
    run = scenario.run._replace(engine=engine, reads_output=True, may_refuse=_ONE_MODEL)
    return scenario._replace(run=run, reference=scenario.reference._replace(engine=engine))


def _on_two_ranks(engine: str, name: str, about: str) -> Scenario:
    """The resumed run deletes the checkpoint that it came from."""
    scenario = resumed(name, f"{about} on two ranks, resumed under --checkpoints_total_limit", stop=2)
    assert scenario.run
    run = scenario.run._replace(switches=("--checkpoints_total_limit=1",))
    return _under(engine, scenario._replace(run=run, ranks=2, images=4, accumulation=1, epochs=2))


def deepspeed_jobs(validation: str) -> list[Scenario]:
    half = Run((BF16, validation), engine=DEEPSPEED, may_refuse=_ONE_MODEL)
    encoder = Run((ENCODER,), engine=DEEPSPEED, may_refuse=_ONE_MODEL)
    return [
        _under(DEEPSPEED, resumed("deepspeed", "DeepSpeed ZeRO 2, resumed, and what is saved")),
        _on_two_ranks(DEEPSPEED, "deepspeed+r", "DeepSpeed"),
        _under(DEEPSPEED, resumed("deepspeed+ema", "DeepSpeed, resumed with an average of the weights", "--use_ema")),
        job("deepspeed+val", "DeepSpeed in bfloat16, with validation", half),
        job("deepspeed+clip", "DeepSpeed with a tiny --max_grad_norm", Run((_TINY_NORM,), engine=DEEPSPEED)),
        job("deepspeed+enc", "DeepSpeed with a trained text encoder, or its refusal", encoder),
    ]


SHARDED = _on_two_ranks(FSDP, "fsdp", "FSDP 2")._replace(needs=("--fsdp_text_encoder",))


def ends(name: str, about: str, *switches: str, base: str = "", **settings: Any) -> Scenario:
    run = Run(switches, compares="arithmetic", base=base)
    return job(name, f"the first and last timestep, {about}", run, images=1, epochs=6, **settings)


_DIFFUSION = {"lacks": ("--weighting_scheme",)}  # which only flow matching has
ARITHMETIC = [
    ends("ends", "in float32"),
    ends("ends+bf16", "in bfloat16", BF16),
    ends("ends+fp16", "in float16", FP16),
    ends("ends+v", "in bfloat16, with v-prediction and zero terminal SNR", BF16, base=ZERO_SNR_VELOCITY, **_DIFFUSION),
    ends("ends+snr", "with --snr_gamma and zero terminal SNR", SNR, base=ZERO_SNR),
    ends("ends+snr+v", "with --snr_gamma, v-prediction and zero terminal SNR", SNR, base=ZERO_SNR_VELOCITY),
]
FORMATS = job(
    "formats",
    "16-bit, palette, CMYK, transparent and rotated pictures",
    Run(),
    batch=2,
    images=6,
    class_images=6,
    epochs=1,
    formats=True,
)
UNTIDY = RESUME._replace(
    name="untidy",
    about="resumed in an output folder with archives, other folders and half-written checkpoints",
    run=Run(("--checkpoints_total_limit=1",), "a run that never stopped", resumes_at=3, untidy=True),
)


def each_flag(validation: str) -> Scenario:
    """Only the runs of flags that concern validation get its switch."""
    return job("flags", "each flag alone, with the others at their defaults", Run((validation,)), each_flag=True)


def validation_picture(validation: str) -> Scenario:
    about = "a 16-bit picture as the source of validation"
    return job(
        "formats+val", about, Run((validation,)), images=1, class_images=0, epochs=1, formats=True, sources="dark"
    )


def service_jobs(validation: str) -> list[Scenario]:
    """Stand-ins take the place of both services."""
    both = Run(("--push_to_hub", "--report_to=wandb", validation))
    return [
        job("hub", "--push_to_hub without validation", Run(("--push_to_hub",))),
        job("hub+wandb", "--push_to_hub, with validation that is logged to Weights & Biases", both),
    ]


def validation_jobs(validation: str) -> tuple[Scenario, Scenario, Scenario]:
    """Return the jobs that validate plainly, with a trained text encoder, and in float16."""
    return (
        validating("valid", "validation after each epoch, and what is saved", validation),
        validating("val+enc", "validation with a trained text encoder", validation, ENCODER),
        validating("fp16", "float16, with validation", validation, FP16),
    )
