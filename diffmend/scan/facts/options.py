"""Facts that follow from the command's own options, in ways that a condition cannot spell."""

from __future__ import annotations

import os

from diffmend.scan.facts.local_run import LocalRun, Unsettled


def resumes_from_elsewhere(run: LocalRun) -> bool:
    """A checkpoint's bare name means the one in the output folder."""
    if not os.path.dirname(os.path.normpath(run.flag("resume_from_checkpoint"))):
        return False
    absolute = list(filter(os.path.isabs, [run.flag("resume_from_checkpoint"), run.flag("output_dir")]))
    if len(absolute) == 1 and not os.path.exists(absolute[0]):  # on another machine, the two may lead to one folder
        raise Unsettled
    return run.path("resume_from_checkpoint").resolve().parent != run.path("output_dir").resolve()


def saves_a_checkpoint(run: LocalRun) -> bool:
    return bool(run.flag("max_train_steps") >= run.flag("checkpointing_steps"))


def keeps_default_layers(run: LocalRun) -> bool:
    return bool(run.flag("text_encoder_out_layers") == [10, 20, 30])


def launches_with_a_precision(run: LocalRun) -> bool:
    if "offered_precision" not in run.values:
        raise Unsettled
    return bool(run.flag("offered_precision") != "no")


def accumulates_otherwise(run: LocalRun) -> bool:
    return bool(run.values["deepspeed_accumulation"] != run.values["gradient_accumulation_steps"])


FACTS = {
    "DeepSpeed's config has another number of accumulation steps than the flag": accumulates_otherwise,
    "the checkpoint lies outside --output_dir": resumes_from_elsewhere,
    "the run reaches --checkpointing_steps": saves_a_checkpoint,
    "--text_encoder_out_layers is left at its default": keeps_default_layers,
    "the launcher or its configuration sets a precision": launches_with_a_precision,
}
