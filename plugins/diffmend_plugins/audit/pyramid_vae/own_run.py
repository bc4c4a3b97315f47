"""Makes a job of a user's own command. Only paths and sizes are swapped, and the report lists each swap."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping

from diffmend_plugins.audit.own_run import ABOUT, NAME, by_flag, shown, value_of
from diffmend_plugins.audit.pyramid_vae.jobs import EPOCHS, FIRST_STAGE, NEVER, STEPS, Job

_PATHS = ("--model_path", "--lpips_ckpt", "--video_anno", "--image_anno", "--output_dir")
_OF_THE_REAL_RUN = ("--resume", "--start_epoch", "--global_step")
_GROUP = 8  # frames that make one latent frame


def own_job(command: Mapping[str, Any], defaults: Mapping[str, Any]) -> tuple[Job, list[dict[str, str]]]:
    """Return the job, and the swaps for the report. Raise ValueError for a size that is no whole number."""
    given = by_flag(command["flags"], defaults)
    values = {**defaults, **{flag: value_of(words) for flag, words in given.items()}}
    ranks = min(int(command.get("ranks", 1)), 2)
    sizes = _sizes(values)
    start = values["--pretrained_vae_weight"]
    if start:
        sizes["--pretrained_vae_weight"] = FIRST_STAGE

    # The usual flags come first, so the script's own defaults must be named to count.
    flags = ["--lr", str(defaults["--lr"]), "--lr_disc", str(defaults["--lr_disc"])]
    for flag, words in given.items():
        if flag not in (*sizes, *_PATHS, *_OF_THE_REAL_RUN):
            flags += words
    for flag, value in sizes.items():
        flags += [flag, str(value)]
    job = Job(NAME, ABOUT, tuple(flags), ranks)
    if start:
        job = job._replace(first_stage=(), shares_output=Path(start).parent == Path(values["--output_dir"]))

    told = dict.fromkeys(_PATHS, shown(Path()))
    told.update({flag: shown(value) for flag, value in sizes.items() if str(value) != str(values[flag])})
    told.update({flag: "left out: it belongs to your real run" for flag in _OF_THE_REAL_RUN if flag in given})
    if start:
        told["--pretrained_vae_weight"] = "the checkpoint of a short run"
    if command.get("launcher") == "python":
        told["launcher"] = "torchrun, without which this trainer does not start"
    if ranks != command.get("ranks", 1):
        told["processes"] = str(ranks)
    return job, [{"flag": flag, "now": now} for flag, now in told.items()]


def _sizes(values: Mapping[str, Any]) -> dict[str, object]:
    def number(flag: str) -> int:
        return int(values[flag])

    is_reached = number("--disc_start") < number("--epochs") * number("--iters_per_epoch")
    context = number("--context_size") if values["--use_context_parallel"] else 1
    frames = number("--max_frames")
    if frames > _GROUP * min(context, 2) + 1 or context > 2:
        # The shorter clip gives each rank whole groups only if the user's does.
        frames = _GROUP * min(context, 2) + 1 + bool((frames - 1) % (_GROUP * context))
    return {
        "--resolution": 48 if values["--add_discriminator"] else 16,
        "--max_frames": frames,
        "--context_size": min(number("--context_size"), 2),
        "--batch_size": 1,
        "--num_workers": min(number("--num_workers"), 1),
        "--epochs": EPOCHS,
        "--iters_per_epoch": STEPS,
        "--warmup_epochs": min(number("--warmup_epochs"), 1),
        "--warmup_steps": min(number("--warmup_steps"), 2),
        "--disc_start": min(number("--disc_start"), 2) if is_reached else NEVER,
    }
