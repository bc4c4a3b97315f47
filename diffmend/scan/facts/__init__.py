"""Settles what a command leaves open, by looking at the data and the model that it names.

A patch's condition may hold `maybe("an image is not square")`. Each module here has functions that answer some of those
clauses, listed in its `FACTS`. A function is called only when a finding depends on it. It raises `Unsettled` where the
files are not here or do not tell, and the finding then keeps its "may".
"""

from __future__ import annotations

from contextlib import suppress
from typing import Iterable

from diffmend.patchfile import Run, answer, any_of, read_condition
from diffmend.scan.facts import checkpoints, clips, images, models, options
from diffmend.scan.facts.local_run import LocalRun, Unsettled

FACTS = {**checkpoints.FACTS, **clips.FACTS, **images.FACTS, **models.FACTS, **options.FACTS}


def with_facts(conditions: Iterable[str], local: LocalRun) -> Run:
    """Add what the files on this machine say of those things that the conditions still depend on."""
    run = Run(local.values, local.code)
    questions = any_of(answer(read_condition(text), run) for text in conditions).depends_on
    return Run({**local.values, **settled(questions, local)}, local.code)


def settled(questions: Iterable[str], run: LocalRun) -> dict[str, bool]:
    """Return the answers that can be had."""
    answers = {}
    for question in FACTS.keys() & set(questions):
        # A file may be unreadable, or hold anything at all.
        with suppress(Unsettled, OSError, ValueError, LookupError, TypeError, AttributeError, ZeroDivisionError):
            answers[question] = FACTS[question](run)
    return answers
