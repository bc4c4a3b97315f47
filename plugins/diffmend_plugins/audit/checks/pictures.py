"""Validation draws when it is asked to, from the weights and the tokens that are being trained."""

from __future__ import annotations

from collections import Counter

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def _fault(seen: Watched) -> str:
    course = seen.ranks[0]
    options, pictures, total = course.options, course.pictures, len(course.steps)
    if any(picture.stale for picture in pictures):
        return "a picture is drawn without the trained weights"
    if any(picture.lacks_tokens for picture in pictures):
        return "a picture is drawn without the learned tokens"
    trained = options.get("prediction_type")
    if trained and any(picture.prediction_type != trained for picture in pictures):
        return f"a picture is drawn with a scheduler that does not assume {trained}"
    prompts = options.get("validation_prompt") or options.get("validation_prompts")
    if prompts:
        epoch = total // options["num_train_epochs"]
        due, drawn = range(epoch, total + 1, epoch), Counter(picture.step for picture in pictures)
        missed = set(due).difference(drawn)
        if missed:
            return f"no picture is drawn after step {min(missed)}"
        each = len(prompts) if isinstance(prompts, list) else 1
        extra = [step for step, count in drawn.items() if count > each * ((step in due) + (step == total))]
        return f"more pictures than were asked for are drawn after step {min(extra)}" if extra else ""
    if options.get("final_validation_prompt") and seen.reference and pictures != seen.reference[0].pictures[-1:]:
        return "--final_validation_prompt does not give the last picture of --validation_prompt"
    return ""


def judge(seen: Watched) -> Verdict:
    # Only a job that is about validation asks for it after each epoch.
    fault = _fault(seen) if "validation_prompt" in " ".join(seen.run.switches) else ""
    return Verdict(bool(fault), fault)


CHECK = Check(80, "wrong_pictures", "picture", judge, nothing=False, is_of_job=True, explains=("pictures",))
