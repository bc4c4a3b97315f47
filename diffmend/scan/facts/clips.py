"""Facts about an annotation file, which lists clips with their captions and tensor files, one JSON object a line."""

from __future__ import annotations

import json
import os
from typing import Iterator

from diffmend.scan.facts.images import MOST_FILES
from diffmend.scan.facts.local_run import LocalRun, Unsettled


def _lines(run: LocalRun) -> Iterator[str]:
    if not run.path("anno_file").is_file():
        raise Unsettled
    with run.path("anno_file").open(encoding="utf-8-sig") as lines:
        for count, line in enumerate(lines):
            if count == MOST_FILES:
                raise Unsettled
            yield line


def _paths(run: LocalRun, key: str) -> Iterator[str]:
    for line in filter(str.strip, _lines(run)):
        yield json.loads(line)[key]


def has_blank_line(run: LocalRun) -> bool:
    return not all(map(str.strip, _lines(run)))


def has_feature_without_folder(run: LocalRun) -> bool:
    return not all(map(os.path.dirname, _paths(run, "text_fea")))


def lacks_folder_of_latents(run: LocalRun) -> bool:
    if not run.folder:
        raise Unsettled
    return not all((run.folder / path).parent.is_dir() for path in _paths(run, "latent"))


FACTS = {
    "the annotation file has a blank line": has_blank_line,
    "a text_fea has no folder": has_feature_without_folder,
    "the folder of a latent is missing": lacks_folder_of_latents,
}
