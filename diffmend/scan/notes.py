"""Finds the notes that a command meets. A note tells of what upstream chose to do, which may surprise but is not wrong.

It is no fault, so nothing mends it and it changes no exit status.
"""

from __future__ import annotations

from diffmend.patchfile import Target, answer, read_condition
from diffmend.scan.facts import LocalRun, with_facts


def notes_for(target: Target, path: str, local: LocalRun) -> list[str]:
    sentences = []
    for note in target.notes:
        if path not in note.paths:
            continue
        if answer(read_condition(note.condition), with_facts([note.condition], local)).holds is not False:
            sentences.append(note.sentence)
    return sentences
