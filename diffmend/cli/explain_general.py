"""The part of `explain` for the faults that need no knowledge of the script: those of the rules and of `watch`."""

from __future__ import annotations

import textwrap

from diffmend.cli import output
from diffmend.patchfile import IMPACTS
from diffmend.rules import RULES, Rule


def named(text: str) -> Rule | None:
    """Take a name as any report prints it."""
    word = text.strip("[]").lower()
    return RULES.get(word[len("general/") :] if word.startswith("general/") else word)


def show(rule: Rule, as_json: bool) -> None:
    if as_json:
        fields = ("name", "severity", "impact", "harm", "cause", "remedy")
        output.document({"patches": [{"target": None, **{field: getattr(rule, field) for field in fields}}]})
        return
    impact = IMPACTS[rule.impact]
    sections = {
        "Impact": f"{rule.impact}: {impact.meaning}. If your run meets it, {impact.advice}",
        "Cause": rule.cause,
        "To mend it": f"{rule.remedy} diffmend has no fix for it.",
    }
    parts = [f"{rule.name}: a fault of any trainer\n{rule.harm}"]
    for heading, text in sections.items():
        parts.append("\n  ".join([f"{heading}:", *textwrap.wrap(text, 88)]))
    output.say("\n\n".join(parts))


def show_check(name: str, text: str, as_json: bool) -> None:
    """`text` is the docstring of a check of `watch`."""
    harm, _, cause = (" ".join(part.split()) for part in text.partition("\n\n"))
    if as_json:
        output.document({"patches": [{"name": name, "target": None, "harm": harm, "cause": cause}]})
    else:
        output.say("\n".join([f"{name}: a check of `watch`", *textwrap.wrap(harm, 90), "", *textwrap.wrap(cause, 90)]))
