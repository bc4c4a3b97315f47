"""Each step has the learning rate that was asked for, and a text encoder has none once its share of the epochs is over."""

from __future__ import annotations

import math

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def judge(seen: Watched) -> Verdict:
    course = (seen.reference or seen.ranks)[0]
    options, total = course.options, len(course.steps)
    epochs, share = options["num_train_epochs"], options.get("train_text_encoder_frac", 1)
    stop = int(share * epochs) * total // epochs if options.get("train_text_encoder") else total
    for number, step in enumerate(course.steps):
        if number >= stop and any(step.rates[1:]):
            return Verdict(True, f"the text encoder is trained at step {number + 1}, and was to stop after {stop}")
        if options.get("lr_scheduler") == "linear":
            warmup = options["lr_warmup_steps"]
            right = number / warmup if number < warmup else (total - number) / (total - warmup)
            found = step.rates[0] / options["learning_rate"]
            if not math.isclose(found, right, abs_tol=1e-9):
                return Verdict(True, f"step {number + 1} of {total} runs at {found:.2f} of the rate, not {right:.2f}")
    return Verdict(False)


CHECK = Check(75, "wrong_rate", "rate", judge, nothing=False, is_of_job=True)
