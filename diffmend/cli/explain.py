"""`diffmend explain` says all that is known of one fault, found by its patch's name or by its error text.

It reads only the patch file or the row of upstream's history, so it needs no checkout and no network.
"""

from __future__ import annotations

import re
import textwrap
from argparse import Namespace
from typing import NamedTuple

from diffmend.cli import explain_general, explain_history, output, shared
from diffmend.errors import UserError, first_few, unknown
from diffmend.patchfile import IMPACTS, Patch, Run, Target, conditions_in_words
from diffmend.rules import RULES
from diffmend.watch import check_texts

_MOST_IN_FULL = 3
_COMMON_ERROR = re.compile(r"(runtime|value|type|key|index|attribute|assertion|name|os|filenotfound|import|)error")


class _Fault(NamedTuple):
    target: Target
    patch: Patch


def run(args: Namespace) -> int:
    text = " ".join(args.text).strip()
    targets, faults = shared.targets_of(args), []
    names = set(RULES)
    for target in targets:
        faults += [_Fault(target, patch) for patch in target.patches.values()]
        names.update(target.patches, target.history.by_name)
    found = _named(faults, text)
    general = None if found else explain_general.named(text)
    if general:
        explain_general.show(general, args.json)
        return 0
    checks, word = check_texts(), text.strip("[]").lower()
    if word in checks and not found:
        explain_general.show_check(word, checks[word], args.json)
        return 0
    names.update(checks)
    mended = [] if found else explain_history.named(targets, text)
    if not mended:
        found = found or _showing(faults, text) or _mentioning(faults, text)
    if not found:
        mended = mended or explain_history.mentioning(targets, text)
    if mended:
        explain_history.show(mended, args.json)
        return 0
    if not found and re.fullmatch(r"[\w/\[\]-]+", text):
        raise UserError(unknown("patch", text, names))
    if not found:
        raise UserError(
            "no known fault shows that text; try its last line or a few of its words, or `scan` your script"
        )
    found.sort(key=lambda fault: (not fault.patch.reports, fault.patch.urgency))
    if args.json:
        output.document({"patches": [_fields(fault, args) for fault in found]})
    elif len(found) > _MOST_IN_FULL:
        output.say(f"{len(found)} faults show that. `explain NAME` tells more about one:")
        output.table([[patch.name, target.name, patch.label, patch.harm] for target, patch in found])
    else:
        output.say("\n\n\n".join(_text(fault, args) for fault in found))
    return 0


def _named(faults: list[_Fault], text: str) -> list[_Fault]:
    """Take a name as any report prints it."""
    word = text.strip("[]").lower()
    found = []
    for target, patch in faults:
        spellings = (patch.name, f"{patch.topic}/{patch.name}", f"{target.name}/{patch.name}")
        if word in map(str.lower, spellings):
            found.append(_Fault(target, patch))
    return found


def _showing(faults: list[_Fault], text: str) -> list[_Fault]:
    """The text may be a piece of a symptom, or a whole traceback that holds one."""
    wanted = _words(text)
    if not wanted.strip():
        return []
    found = []
    for fault in faults:
        symptoms = (*fault.patch.cures, fault.patch.harm)
        if any(wanted in _words(symptom) or _holds_error_of(wanted, symptom) for symptom in symptoms):
            found.append(fault)
    return found


def _mentioning(faults: list[_Fault], text: str) -> list[_Fault]:
    """Find all the words in any order, or else an exception that is rare enough to tell a fault by itself."""
    wanted = set(_words(text).split())
    errors = {word for word in wanted if word.endswith("error") and not _COMMON_ERROR.fullmatch(word)}
    found = []
    for fault in faults:
        words = set(_words(" ".join([*fault.patch.cures, fault.patch.harm])).split())
        if (" " in text and wanted and wanted <= words) or errors & words:
            found.append(fault)
    return found


def _holds_error_of(wanted: str, symptom: str) -> bool:
    """A symptom often goes on to say where it shows, as in "KeyError: 'text' in train_one_epoch"."""
    error = _words(re.split(r", | in | on | with |; ", symptom)[0]).split()
    is_an_error = len(error) > 1 and any(word.endswith("error") for word in error)
    return _words(symptom) in wanted or (is_an_error and set(error) <= set(wanted.split()))


def _words(text: str) -> str:
    return f" {' '.join(re.findall(r'[a-z0-9_]+', text.lower()))} "


def _fields(fault: _Fault, args: Namespace) -> dict[str, object]:
    target, patch = fault
    return {
        "name": patch.name,
        "target": target.name,
        "subject": patch.subject,
        "severity": patch.severity,
        "impact": patch.impact,
        "harm": patch.harm,
        "measured": patch.measured,
        "cause": patch.description,
        "cures": patch.cures,
        "files": list(patch.files),
        "when": _who_meets(fault),
        "change": _change(patch),
        "reports": patch.reports,
        "shown_by": _command_that_shows(fault, args),
    }


def _text(fault: _Fault, args: Namespace) -> str:
    target, patch = fault
    files = patch.files if not patch.per_script else list(map(target.name_of, patch.files))
    impact = IMPACTS.get(patch.impact)
    sections = {
        "Impact": [f"{patch.impact}: {impact.meaning}. If your run meets it, {impact.advice}"] if impact else [],
        "Measured": textwrap.wrap(patch.measured, 88),
        "Cause": patch.description.splitlines(),
        "Shows as": list(patch.cures),
        "Who meets it": [*_who_meets(fault), f"In: {', '.join(files)}"],
        "The change, in which $name stands for your own code": _change(patch).splitlines(),
        "Upstream": list(patch.reports) or ["No report of it is known."],
        "To see it": [_command_that_shows(fault, args)],
    }
    optional = f" It goes in only with --with {patch.name}." if patch.optional else ""
    parts = [f"{patch.name} ({target.name}): {patch.subject}\n{patch.harm.rstrip('.')}.{optional}"]
    for heading, lines in sections.items():
        if lines:
            parts.append("\n".join([f"{heading}:", *(f"  {line}".rstrip() for line in lines)]))
    return "\n\n".join(parts)


def _who_meets(fault: _Fault) -> list[str]:
    target, patch = fault
    lines = []
    for condition in patch.conditions:
        scripts = first_few(sorted(map(target.name_of, condition.paths)), 4)
        clauses = conditions_in_words([condition.text], Run({}))
        always = "No training run, but other code that calls it" if condition.text == "False" else "Every run"
        sentence = f"A run in which {clauses[0]}" if clauses else always
        lines.append(f"{sentence} ({scripts})." if scripts else f"{sentence}.")
    return lines


def _change(patch: Patch) -> str:
    """Return the hunks that add or remove code, without their variants for other releases."""
    _, *hunks = re.split(r"(?m)^(?=@@)", patch.path.read_text("utf-8-sig", "replace"))
    changing = [
        hunk for hunk in hunks if re.search(r"(?m)^[+-]", hunk) and not hunk.startswith(("@@ or ", "@@ or-each "))
    ]
    return "".join(changing).rstrip()


def _command_that_shows(fault: _Fault, args: Namespace) -> str:
    target, patch = fault
    command = (
        patch.shown_by or f"diffmend verify --target {target.name} --only {patch.name}{shared.catalog_options(args)}"
    )
    return re.sub(r"^diffmend\b", lambda _: output.program(), command)
