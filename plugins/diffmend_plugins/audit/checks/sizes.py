"""Checks that a model that is told each image's size and crop is told that of the row's own image."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict


def judge(seen: ObservedJob) -> Verdict:
    size, tall = seen.data.size, seen.data.class_height
    if not (tall and seen.ranks[0].options.get("center_crop")):
        return Verdict(0)
    of_instance, of_class = [size, size, 0, 0], [tall, size, (tall - size) // 2, 0]
    count = 0
    for rows in seen.ranks[0].sizes:
        for number, row in enumerate(rows):
            is_instance = number < len(rows) / 2  # the class images are the second half of a batch
            if row[:4] != (of_instance if is_instance else of_class):
                count += 1
    return Verdict(count, f"{count} rows are told another image's size and crop" if count else "")


CHECK = Check(67, "wrong_sizes", "size", judge, judges=[JOB])
