"""Checks that validation draws when it is asked to, from the weights and the tokens that are being trained."""

from __future__ import annotations

from collections import Counter

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict
from diffmend_plugins.tracer.run_log import RunLog


def _fault(seen: ObservedJob) -> str:
    log = seen.ranks[0]
    options, pictures = log.options, log.pictures
    if "unet_time_cond_proj_dim" in options:  # each validation shows the target model first, and then the student
        per_step = Counter(picture.step for picture in pictures)[pictures[0].step] if pictures else 0
        pictures = [each for number, each in enumerate(pictures) if number % per_step >= per_step / 2]
    if any(picture.stale for picture in pictures):
        return "a picture is drawn without the trained weights"
    if any(picture.lacks_tokens for picture in pictures):
        return "a picture is drawn without the learned tokens"
    trained = options.get("prediction_type")
    if trained and any(picture.prediction_type != trained for picture in pictures):
        return f"a picture is drawn with a scheduler that does not assume {trained}"
    prompts = options.get("validation_prompt") or options.get("validation_prompts")
    if prompts:
        return _wrong_times(log, len(prompts) if isinstance(prompts, list) else 1)
    if "num_ddim_timesteps" in options and not pictures:  # distillation has prompts of its own
        return "no picture is drawn"
    if options.get("final_validation_prompt") and seen.reference and pictures != seen.reference[0].pictures[-1:]:
        return "--final_validation_prompt does not give the last picture of --validation_prompt"
    return ""


def _wrong_times(log: RunLog, prompts: int) -> str:
    """Validation is due after each epoch, and may come once more at the end."""
    total = len(log.steps)
    epoch = (
        total // log.options["num_train_epochs"]
        if "num_train_epochs" in log.options
        else log.options["validation_steps"]
    )
    due = range(epoch, total + 1, epoch)
    drawn = Counter(picture.step for picture in log.pictures)
    for step in due:
        if step not in drawn:
            return f"no picture is drawn after step {step}"
    validations = Counter([*due, total])
    for step in sorted(drawn):
        if drawn[step] > prompts * validations[step]:
            return f"more pictures than were asked for are drawn after step {step}"
    return ""


def judge(seen: ObservedJob) -> Verdict:
    # Only a job that is about validation asks for it after each epoch.
    fault = _fault(seen) if "validation_prompt" in " ".join(seen.run.switches) else ""
    return Verdict(bool(fault), fault)


CHECK = Check(80, "wrong_pictures", "picture", judge, nothing=False, judges=[JOB], explains=("pictures",))
