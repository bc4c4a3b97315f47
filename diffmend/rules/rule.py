"""Says what a rule is, and runs some of them on one file."""

from __future__ import annotations

import ast
from typing import Callable, Iterable, Iterator, NamedTuple

from diffmend.rules.code import Code
from diffmend.syntax.source import Source


class Hit(NamedTuple):
    node: ast.expr | ast.stmt
    when: str = "True"  # which runs meet the fault, in the language of a patch's `When:`
    harm: str = ""  # where the rule's own sentence is too general


class Rule(NamedTuple):
    name: str
    impact: str
    harm: str
    cause: str
    remedy: str
    words: tuple[str, ...]  # a file that has none of them is not parsed for this rule
    find: Callable[[Code], Iterator[Hit]]
    covered_by: tuple[str, ...] = ()  # the patches and upstream's fixes of the same fault

    @property
    def severity(self) -> str:
        return "crash" if self.impact == "crash" else "silent"


def hits_in(source: Source, rules: Iterable[Rule]) -> list[tuple[Rule, Hit]]:
    """Return each rule's first hit in code that is in use. Raise Conflict if the file does not parse."""
    rules = [rule for rule in rules if any(word in source.text for word in rule.words)]
    if not rules:
        return []
    found = []
    with source.bounded():
        code = Code(source)
        for rule in rules:
            hit = next((hit for hit in rule.find(code) if code.is_in_use(hit.node)), None)
            if hit:
                found.append((rule, hit))
    return found
