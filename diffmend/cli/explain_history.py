"""The part of `explain` for the faults that upstream has mended itself."""

from __future__ import annotations

import re
from typing import NamedTuple, Sequence

from diffmend.cli import output
from diffmend.patchfile import IMPACTS, Run, Target, UpstreamFix, conditions_in_words

_MOST_IN_FULL = 3


class Mended(NamedTuple):
    """One fault. Upstream may have mended it script by script, in several commits."""

    target: Target
    fixes: list[UpstreamFix]


def named(targets: Sequence[Target], text: str) -> list[Mended]:
    """Take a name as any report prints it, or the hash of a commit."""
    word = text.strip("[]").lower()
    found = []
    for target in targets:
        for name, fixes in _by_name(target).items():
            is_its_commit = len(word) >= 7 and any(fix.commit.startswith(word[: len(fix.commit)]) for fix in fixes)
            if word in (name, f"{target.name}/{name}") or is_its_commit:
                found.append(Mended(target, fixes))
    return found


def mentioning(targets: Sequence[Target], text: str) -> list[Mended]:
    """Return the faults whose sentence has all of several words."""
    wanted, found = _words(text), []
    for target in targets:
        for fixes in _by_name(target).values():
            if " " in text and wanted and any(wanted <= _words(fix.harm) for fix in fixes):
                found.append(Mended(target, fixes))
    return found


def _by_name(target: Target) -> dict[str, list[UpstreamFix]]:
    fixes: dict[str, list[UpstreamFix]] = {name: [] for name in target.history.by_name}
    for fix in target.history.rows:
        if fix.name:
            fixes[fix.name].append(fix)
    return fixes


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z0-9_]+", text.lower()))


def show(found: Sequence[Mended], as_json: bool) -> None:
    if as_json:
        output.document({"patches": list(map(_fields, found))})
    elif len(found) > _MOST_IN_FULL:
        output.say(f"{len(found)} faults show that. `explain NAME` tells more about one:")
        output.table([[fix.name, target.name, fix.impact, fix.harm] for target, (fix, *_) in found])
    else:
        output.say("\n\n\n".join(map(_text, found)))


def _fields(mended: Mended) -> dict[str, object]:
    target, fixes = mended
    first = fixes[0]
    return {
        "name": first.name,
        "target": target.name,
        "severity": first.severity,
        "impact": first.impact,
        "harm": first.harm,
        "files": [path for fix in fixes for path in fix.paths],
        "when": _who_meets(fixes),
        "commits": [{"commit": fix.commit, "files": fix.paths, "release": _release(target, fix)} for fix in fixes],
    }


def _text(mended: Mended) -> str:
    target, fixes = mended
    first, impact = fixes[0], IMPACTS[fixes[0].impact]
    commits = []
    for fix in fixes:
        scripts = ", ".join(map(target.name_of, fix.paths))
        commits += [f"In {_release(target, fix)}, for {scripts}:", f"  {target.pin(None).url}/commit/{fix.commit}"]
    remedies = [f"{output.program()} rebase FILE"]
    for patch in sorted({fix.patch for fix in fixes if fix.patch}):
        remedies.append(f"{output.program()} scan --fix --only {patch}, where that fits your copy")
    sections = {
        "Impact": [f"{first.impact}: {impact.meaning}. If your run meets it, {impact.advice}"],
        "Who meets it": _who_meets(fixes),
        "Mended upstream": commits,
        "To mend it": remedies,
    }
    parts = [f"{first.name} ({target.name}): a fault of old copies\n{first.harm}"]
    for heading, lines in sections.items():
        if lines:
            parts.append("\n  ".join([f"{heading}:", *lines]))
    return "\n\n".join([*parts, "This is model-labelled from reading upstream's commit."])


def _who_meets(fixes: Sequence[UpstreamFix]) -> list[str]:
    lines = []
    for condition in dict.fromkeys(fix.when for fix in fixes if fix.when):
        clauses = conditions_in_words([condition], Run({}))
        lines.append(f"A run in which {clauses[0]}." if clauses else "Every run.")
    return lines


def _release(target: Target, fix: UpstreamFix) -> str:
    return next((each.release for each in target.history.derived(fix.paths[0]) if each.fix == fix), "a later release")
