"""Validation draws when it is asked to, from the weights and the tokens that are being trained."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def _fault(seen: Watched) -> str:
    course = seen.ranks[0]
    options, pictures, total = course.options, course.pictures, len(course.steps)
    if any(picture.stale for picture in pictures):
        return "a picture is drawn without the trained weights"
    if any(picture.lacks_tokens for picture in pictures):
        return "a picture is drawn without the learned tokens"
    if options.get("validation_prompt"):
        epoch = total // options["num_train_epochs"]
        missed = set(range(epoch, total + 1, epoch)).difference(picture.step for picture in pictures)
        return f"no picture is drawn after step {min(missed)}" if missed else ""
    if options.get("final_validation_prompt") and pictures != seen.reference[0].pictures[-1:]:
        return "--final_validation_prompt does not give the last picture of --validation_prompt"
    return ""


def judge(seen: Watched) -> Verdict:
    fault = _fault(seen)
    return Verdict(bool(fault), fault)


CHECK = Check(80, "wrong_pictures", "picture", judge, nothing=False, is_of_job=True)
