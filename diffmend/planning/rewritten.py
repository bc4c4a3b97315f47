"""Checks a file as it would be with other edits, before anything is written."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Mapping

from diffmend.errors import Conflict
from diffmend.matching import MARK, Fit, reads_as_applied, stranded, unfit_call
from diffmend.patchfile import SOUND_RESULTS, FilePatch
from diffmend.syntax.align import align
from diffmend.syntax.edits import Edit, clash, spans_after
from diffmend.syntax.scopes import forget
from diffmend.syntax.source import NEWLINE, Source
from diffmend.workspace import File


def fault_of(file: File, edits: list[Edit], arriving: Mapping[str, tuple[FilePatch, Fit]]) -> tuple[str, set[str]]:
    """Why the file would not be sound, and the patches at fault where that is plain."""
    pair = clash(edits)
    if pair:
        names = {*pair[0].owners, *pair[1].owners}
        both = " and ".join(sorted(names))
        return f"{_at(file, pair[1].start)}: the edits of {both} overlap; skip or revert one", names
    result = Source(file.name, file.text_with(edits))
    try:
        file.bytes_with(edits)
        if file.is_stock and file.known.has(SOUND_RESULTS, file.upstream_path, result.text):
            return "", set()
        if file.upstream_path.endswith(".py"):
            with result.bounded():
                result.compile()
                fault = _call_fault(file, edits, arriving, result) or _stranding_fault(file, arriving, result)
            if fault:
                return fault
        # What cannot be recognised afterwards would be applied again in a clone, or was spliced wrongly.
        for name, (part, found) in arriving.items():
            if found.edits and not reads_as_applied(part, result):
                problem = (
                    "once patched, the code does not read as the patch says; does another patch edit its context?"
                )
                return f"{_at(file, found.edits[0].start)}: {problem}", {name}
    except Conflict as conflict:
        return f"{str(conflict).rpartition(';')[0]} once patched", set()
    finally:
        forget(result)
    return "", set()


def _call_fault(
    file: File, edits: list[Edit], arriving: Mapping[str, object], result: Source
) -> tuple[str, set[str]] | None:
    new = [
        (edit, result.line_at(start), result.line_at(max(start, end - 1)))
        for edit, (start, end) in zip(edits, spans_after(edits))
        if edit.text and not edit.key and any(owner in arriving for owner in edit.owners)
    ]
    found = unfit_call(result, sorted({line for _, first, last in new for line in range(first, last + 1)}))
    if not found:
        return None
    call, problem = found
    edit = next(edit for edit, first, last in new if first <= (call.end_lineno or 0) and call.lineno <= last)
    return f"{_at(file, edit.start)}: the fix changes this call, but {problem}", set(edit.owners)


def _stranding_fault(
    file: File, arriving: Mapping[str, tuple[FilePatch, Fit]], result: Source
) -> tuple[str, set[str]] | None:
    removed = {word: name for name, (_, found) in arriving.items() for word in found.removed}
    is_upgrade = any(name in file.digests for name in arriving)
    if file.is_stock or not (is_upgrade or any(re.search(rf"\b{re.escape(word)}\b", result.text) for word in removed)):
        return None
    found = _stranded(file, result)
    if not found:
        return None
    word, text = found
    return f"{text}, which the fix takes out; do without it first", {removed[word]} if word in removed else set()


def check_revert(file: File, edits: list[Edit]) -> None:
    """The user may have written into a block that only a fix opened, or used what it defined."""
    new = Source(file.name, file.text_with(edits))
    if not file.upstream_path.endswith(".py") or file.is_stock or not _parses(Source(file.name, file.text)):
        return
    if not _parses(new):
        raise Conflict(
            f"{file.name}: your edits build on the fix, and would not parse without it; nothing was changed"
        )
    with new.bounded():
        found = _stranded(file, new)
    if found:
        word, text = found
        staying = {owner for edit in edits for owner in edit.owners}
        names = sorted({owner for edit in file.edits if word in edit.text for owner in edit.owners} - staying)
        advice = f"Do without it, keep the fix with --skip {' '.join(names)}, or end the line with `{MARK}`"
        raise Conflict(f"{text}, which the revert would take out; nothing was changed. {advice}")


def _parses(source: Source) -> bool:
    with suppress(Conflict):
        source.compile()
        return True
    return False


def _stranded(file: File, new: Source) -> tuple[str, str] | None:
    """A word that would lose its definition, and where it is used."""
    stock = set(NEWLINE.split(file.before))

    def was_there_before(word: str, line: str, is_name: bool) -> bool:
        """A fix may set an attribute or a key that the file knew, or define a name that it lacked."""
        if not is_name:
            return bool(re.search(rf"[.'\"]{re.escape(word)}\b", file.before))
        # What a fix brings for its own use, it names twice.
        return line in stock and sum(len(re.findall(rf"\b{word}\b", edit.text)) for edit in file.edits) == 1

    found = stranded(Source(file.name, file.text), new, was_there_before)
    if not found:
        return None
    word, line, text = found
    return word, f"{file.name}:{line_in(file.text, new.text, line)}: `{text}` uses `{word}`"


def _at(file: File, offset: int) -> str:
    line = line_in(file.text, file.base.text, file.base.line_at(offset)) if file.base else 1
    return f"{file.name}:{line}"


def line_in(text: str, other: str, line: int) -> int:
    """Where a line of the other text stands in this one, or would stand."""
    above = [pair for pair in align(NEWLINE.split(other), NEWLINE.split(text)) if pair[0] < line]
    left, right = above[-1] if above else (-1, -1)
    return right + (1 if left == line - 1 else 2)
