"""Reads an annotation file with its line numbers."""

from __future__ import annotations

import json
import os
import sys
from typing import Any, Iterator


def numbered_lines(anno_file: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank. Files that were joined may have a byte-order mark on any line."""
    with open(anno_file, encoding="utf-8-sig", errors="surrogateescape") as lines:
        for number, line in enumerate(lines, 1):
            if line.strip():
                yield number, line.lstrip("\ufeff\x1e")


def report_unwritten_rows(args: Any, source: str, output: str) -> int:
    """Names each row of this rank that has no file of its own, and returns their number."""
    count = 0
    owners: dict[str, tuple[int, Any]] = {}
    for index, (number, line) in enumerate(numbered_lines(args.anno_file)):
        row = json.loads(line)
        lacking = [key for key in (source, output) if not (isinstance(row, dict) and isinstance(row.get(key), str))]
        if lacking:
            problem = f"it has no string `{lacking[0]}`"
        else:
            content = row[source], row.get("frames") if source == "video" else None
            first, theirs = owners.setdefault(os.path.normpath(row[output]), (number, content))
            problem = f"line {first} writes another `{source}` to {row[output]}" if theirs != content else ""
        if index % args.world_size == args.rank and (problem or not os.path.isfile(row[output])):
            count += 1
            sys.stderr.write(f"{args.anno_file}:{number}: {problem or row[output] + ' was not written'}\n")
    return count
