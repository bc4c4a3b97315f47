"""No image goes to two ranks in one epoch. Ranks may rightly repeat images that do not divide evenly."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Observed, Verdict


def judge(seen: Observed) -> Verdict:
    share, rest = divmod(seen.data.instance_images, len(seen.ranks))
    if rest or seen.data.class_images or any(share % len(step) for rank in seen.ranks for step in rank.steps if step):
        return Verdict(0)
    first, *others = ([row.image for step in rank.steps for row in step] for rank in seen.ranks)
    twice = [
        image
        for images in others
        for number, image in enumerate(images)
        if image is not None and image in first[number - number % share :][:share]
    ]
    return Verdict(len(twice), seen.some_rows(len(twice), "also trained by the other rank"), images=twice)


CHECK = Check(50, "doubled", "twice", judge, explains=("rows", "weights"))
