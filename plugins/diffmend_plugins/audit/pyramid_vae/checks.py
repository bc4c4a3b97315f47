"""Judges a job of the VAE's trainer. A check has the field and the mark of its counterpart for diffusers, where there is one."""

from __future__ import annotations

import math
from typing import Any, Callable, Mapping

from diffmend_plugins.audit.checks import (
    Check,
    Verdict,
    clipping,
    coverage,
    doubling,
    learning,
    looks,
    sameness,
    saving,
    schedule,
    sharing,
    start,
    unreached,
    watched,
)
from diffmend_plugins.audit.checks import flags as ignoring
from diffmend_plugins.audit.pyramid_vae.data import FORMATS
from diffmend_plugins.audit.pyramid_vae.log import DISCRIMINATOR, VAE, Observed, VaeLog


def _verdict(fault: str) -> Verdict:
    return Verdict(bool(fault), fault)


def rows_of(seen: Observed, log: VaeLog) -> list[str | None]:
    """Return the name of each row that one rank trains on, or None for one that cannot be told."""
    names = []
    for batch in log.batches:
        names += [seen.data.name_of(row.bottom) for row in batch.rows]
    return names


def _unused(seen: Observed) -> Verdict:
    """Ranks that share a clip drop all rows but the first rank's, so a short run need not meet each."""
    options, used = seen.from_the_start.options, set()
    for log in seen.whole:
        used.update(rows_of(seen, log))
    if not used or seen.data.kind == FORMATS:
        return Verdict([])
    if None in used:
        return Verdict([], gap="a row could not be told by its grey")
    is_mixed = options.get("use_image_video_mixed_training")
    expected = list(seen.data.images) if is_mixed else []
    if not options.get("use_context_parallel") and not (is_mixed and options["image_mix_ratio"] >= 1):
        expected += seen.data.clips
    unused = [name for name in expected if name not in used]
    return Verdict(unused, f"{len(unused)} of {len(expected)} rows never used: {', '.join(unused)}" if unused else "")


def _doubled(seen: Observed) -> Verdict:
    if len(seen.whole) == 1 or seen.from_the_start.options.get("use_context_parallel"):
        return Verdict(0)
    share = len(seen.data.clips) // len(seen.whole)
    first, second = (set(rows_of(seen, log)[:share]) for log in seen.whole)
    twice = first.intersection(second, seen.data.clips)
    return Verdict(
        len(twice), f"both ranks train on {', '.join(sorted(map(str, twice)))} in one pass" if twice else ""
    )


def _wrong_looks(seen: Observed) -> Verdict:
    if seen.data.kind != FORMATS:
        return Verdict(0)
    upright: set[str | None] = set()
    for batch in seen.ranks[0].batches:
        upright.update(seen.data.name_of(row.bottom) for row in batch.rows if row.top > 250)
    wrong = [f"{kind} image" for kind in seen.data.images if kind not in upright]
    return Verdict(len(wrong), f"the model does not get these as they look: {', '.join(wrong)}" if wrong else "")


def _wrong_frames(seen: Observed) -> Verdict:
    for log in seen.ranks:
        for batch in log.batches:
            if batch.frames != batch.frames_back:
                return _verdict(f"the VAE gets {batch.frames} frames and gives {batch.frames_back} back")
    return Verdict(False)


def _wrong_start(seen: Observed) -> Verdict:
    names = seen.from_the_start.changed_at_start
    return Verdict(len(names), f"{len(names)} weights do not start as given, such as {names[0]}" if names else "")


def _stuck(seen: Observed) -> Verdict:
    log = seen.from_the_start
    options = log.options
    total = options["epochs"] * options["iters_per_epoch"]
    due = {
        VAE: range(total),
        DISCRIMINATOR: range(options["disc_start"], total if options["add_discriminator"] else 0),
    }
    for owner, right in due.items():
        made = [update.step for update in log.updates if update.of == owner]
        if made != list(right):
            return _verdict(f"{owner} is trained at {len(made)} of {total} steps, and not at its {len(right)}")
    trained = {name.partition(": ")[2].partition(".")[0] for name in log.summary.trained}
    if "decoder" not in trained:
        return _verdict("the decoder is not trained")
    if "encoder" in trained and options["freeze_encoder"]:
        return _verdict("the encoder is trained despite --freeze_encoder")
    return _verdict("" if "encoder" in trained or options["freeze_encoder"] else "the encoder is not trained")


def _rate_at(step: int, peak: float, options: Mapping[str, Any]) -> float:
    """A line from --warmup_lr up to the peak, and then half a cosine down to --min_lr."""
    warmup = options["warmup_steps"]
    if warmup <= 0:
        warmup = options["warmup_epochs"] * options["iters_per_epoch"]
    if step < warmup:
        return float(options["warmup_lr"] + (peak - options["warmup_lr"]) * step / max(warmup - 1, 1))
    progress = (step - warmup) / (options["epochs"] * options["iters_per_epoch"] - warmup)
    return float(options["min_lr"] + (peak - options["min_lr"]) * (1 + math.cos(math.pi * progress)) / 2)


def _wrong_rate(seen: Observed) -> Verdict:
    log = seen.from_the_start
    for update in log.updates:
        right = _rate_at(update.step, log.options["lr" if update.of == VAE else "lr_disc"], log.options)
        if not math.isclose(update.rate, right, rel_tol=1e-6, abs_tol=1e-15):
            return _verdict(f"step {update.step + 1} of {update.of} has the rate {update.rate:.3g}, not {right:.3g}")
    return Verdict(False)


def _wrong_norm(seen: Observed) -> Verdict:
    log = seen.from_the_start
    limit = log.options["clip_grad"] or math.inf
    for update in log.updates:
        if update.norm > limit * 1.002:
            return _verdict(f"the gradient of {update.of} is {update.norm / limit:.2f} times --clip_grad")
    return Verdict(False)


def _other_weights(seen: Observed) -> Verdict:
    like = seen.run.like
    for ours, theirs in zip(seen.ranks, seen.reference if like else ()):
        done = theirs.options["iters_per_epoch"] if seen.run.resumes else 0
        made = {(each.step + done, each.of, each.weights) for each in ours.updates}
        right = {(each.step, each.of, each.weights) for each in theirs.updates if each.step >= done}
        if made != right:
            return _verdict(f"from step {min(made ^ right)[0] + 1} on, its weights are not those of {like}")
        if ours.saved != theirs.saved:
            return _verdict(f"the weights that it saves are not those of {like}")
    return Verdict(False)


def _ignored_flags(seen: Observed) -> Verdict:
    log, flag = seen.ranks[0], seen.run.must_act
    if flag and log.saved == seen.reference[0].saved and flag not in log.output:
        return _verdict("it changes no weight, and the script does not say so")
    betas = tuple(log.options["opt_betas"] or ())
    other = next((update.betas for update in log.updates if betas and update.betas not in ((), betas)), None)
    return _verdict(f"the optimizer has the betas {other}, and not --opt_betas" if other else "")


_OWN: list[tuple[Any, Callable[[Observed], Verdict]]] = [
    (coverage, _unused),
    (doubling, _doubled),
    (looks, _wrong_looks),
    (start, _wrong_start),
    (learning, _stuck),
    (schedule, _wrong_rate),
    (clipping, _wrong_norm),
    (sameness, _other_weights),
    (ignoring, _ignored_flags),
]
CHECKS: list[Check] = [counterpart.CHECK._replace(judge=judge) for counterpart, judge in _OWN]
CHECKS += [sharing.CHECK, saving.CHECK, unreached.CHECK, watched.CHECK]
CHECKS += [Check(30, "wrong_frames", "frames", _wrong_frames, nothing=False)]
CHECKS.sort(key=lambda check: check.priority)
