"""A model that is told each image's size and crop is told that of the row's own image."""

from __future__ import annotations

from diffmend_plugins.audit.checks import Check, Verdict, Watched


def judge(seen: Watched) -> Verdict:
    size, tall = seen.data.size, seen.data.class_height
    right = [[size, size, 0, 0], [tall, size, (tall - size) // 2, 0]]
    batches = seen.ranks[0].sizes if tall and seen.ranks[0].options.get("center_crop") else []
    count = sum(row[:4] != right[2 * number // len(rows)] for rows in batches for number, row in enumerate(rows))
    return Verdict(count, f"{count} rows are told another image's size and crop" if count else "")


CHECK = Check(67, "wrong_sizes", "size", judge, is_of_job=True)
