"""Checks a file as it would be after `apply` or `revert`, before anything is written.

Matching looks at one patch at a time. These checks see all edits of a file together: they must not overlap, the result
must compile, and nothing that is still in use may lose its definition.
"""

from __future__ import annotations

import re
from typing import Collection, Mapping, NamedTuple, Tuple

from diffmend.errors import Conflict
from diffmend.matching import OK_COMMENT, Fit, Use, call_that_fails, reads_as_applied, use_without_definition
from diffmend.patchfile import SOUND_RESULTS, FilePatch
from diffmend.syntax.align import align
from diffmend.syntax.edits import Edit, clash, owners_of, spans_after
from diffmend.syntax.scopes import forget
from diffmend.syntax.source import NEWLINE, Source
from diffmend.workspace import File

_Arriving = Mapping[str, Tuple[FilePatch, Fit]]  # by the patch's name


class Fault(NamedTuple):
    message: str
    patches: Collection[str] = ()  # those at fault, where that is plain


def fault_of(file: File, edits: list[Edit], arriving: _Arriving) -> Fault | None:
    """Return why the file would not be sound with these edits."""
    pair = clash(edits)
    if pair:
        names = sorted(owners_of(pair))
        message = f"the edits of {' and '.join(names)} overlap; skip or revert one"
        return Fault(f"{_place(file, pair[1].start)}: {message}", names)
    result = Source(file.name, file.text_with(edits))
    try:
        file.bytes_with(edits)  # which refuses new text that the file's encoding cannot hold
        if file.is_stock and file.known.has(SOUND_RESULTS, file.upstream_path, result.text):
            return None
        fault = None
        if file.upstream_path.endswith(".py"):
            with result.bounded():
                result.compile()
                fault = _failing_call(file, edits, arriving, result) or _lost_definition(file, arriving, result)
        return fault or _unrecognisable_fix(file, arriving, result)
    except Conflict as conflict:
        without_advice = str(conflict).rpartition(";")[0]
        return Fault(f"{without_advice} once patched")
    finally:
        forget(result)


def check_revert(file: File, edits: list[Edit]) -> None:
    """The user may have written into a block that only a fix opened, or used what a fix defined. Raise Conflict then."""
    if not file.upstream_path.endswith(".py") or file.is_stock or not _compiles(Source(file.name, file.text)):
        return
    result = Source(file.name, file.text_with(edits))
    if not _compiles(result):
        raise Conflict(
            f"{file.name}: your edits build on the fix, and would not parse without it; nothing was changed"
        )
    with result.bounded():
        use = _use_without_definition(file, result)
    if use:
        defining = owners_of(edit for edit in file.edits if use.word in edit.text) - owners_of(edits)
        advice = f"Do without it, keep the fix with --skip {' '.join(sorted(defining))}, or end the line with `{OK_COMMENT}`"
        raise Conflict(f"{_told(use, file, result)}, which the revert would take out; nothing was changed. {advice}")


def line_in(text: str, other: str, line: int) -> int:
    """Return where a line of the other text stands in this one, or where it would stand."""
    left = right = -1  # the last pair of equal lines at or above it, counted from 0
    for pair in align(NEWLINE.split(other), NEWLINE.split(text)):
        if pair[0] >= line:
            break
        left, right = pair
    is_unchanged = left == line - 1
    return right + 1 if is_unchanged else right + 2


def line_named_in(message: str, name: str) -> int:
    """Return the line of a message that starts with `name:LINE`, or 0."""
    found = re.match(rf"{re.escape(name)}:(\d+)", message)
    return int(found[1]) if found else 0


def _failing_call(file: File, edits: list[Edit], arriving: _Arriving, result: Source) -> Fault | None:
    new_code = []  # each new edit, with its first and last line in the result
    lines: set[int] = set()
    for edit, (start, end) in zip(edits, spans_after(edits)):
        if edit.text and not edit.key and any(owner in arriving for owner in edit.owners):
            first, last = result.line_at(start), result.line_at(end - 1)
            new_code.append((edit, first, last))
            lines.update(range(first, last + 1))
    found = call_that_fails(result, sorted(lines))
    if not found:
        return None
    call, problem = found
    edit = next(edit for edit, first, last in new_code if first <= (call.end_lineno or 0) and call.lineno <= last)
    return Fault(f"{_place(file, edit.start)}: the fix changes this call, but {problem}", edit.owners)


def _lost_definition(file: File, arriving: _Arriving, result: Source) -> Fault | None:
    if file.is_stock:
        return None
    removed_by: dict[str, str] = {}
    for name, (_, found) in arriving.items():
        removed_by.update(dict.fromkeys(found.removed, name))
    # An upgrade also takes out what the earlier version defined. Otherwise a search of the text spares most checks.
    is_upgrade = any(name in file.digests for name in arriving)
    if not is_upgrade and not any(re.search(rf"\b{re.escape(word)}\b", result.text) for word in removed_by):
        return None
    use = _use_without_definition(file, result)
    if not use:
        return None
    at_fault = [removed_by[use.word]] if use.word in removed_by else []
    return Fault(f"{_told(use, file, result)}, which the fix takes out; do without it first", at_fault)


def _unrecognisable_fix(file: File, arriving: _Arriving, result: Source) -> Fault | None:
    """A fix that cannot be recognised afterwards was spliced wrongly, or would be applied again in a clone."""
    for name, (part, found) in arriving.items():
        if found.edits and not reads_as_applied(part, result):
            problem = "once patched, the code does not read as the patch says; does another patch edit its context?"
            return Fault(f"{_place(file, found.edits[0].start)}: {problem}", [name])
    return None


def _compiles(source: Source) -> bool:
    try:
        source.compile()
    except Conflict:
        return False
    return True


def _use_without_definition(file: File, result: Source) -> Use | None:
    lines_before = set(NEWLINE.split(file.before))

    def was_there_before(use: Use) -> bool:
        """A fix may set an attribute or a key that the file had already, or define a name that the file lacked."""
        if not use.is_plain_name:
            return bool(re.search(rf"[.'\"]{re.escape(use.word)}\b", file.before))
        # A name that a fix brings for its own use stands in its lines twice.
        mentions = sum(len(re.findall(rf"\b{use.word}\b", edit.text)) for edit in file.edits)
        return mentions == 1 and result.line(use.line) in lines_before

    return use_without_definition(Source(file.name, file.text), result, was_there_before)


def _told(use: Use, file: File, result: Source) -> str:
    return f"{file.name}:{line_in(file.text, result.text, use.line)}: `{use.statement}` uses `{use.word}`"


def _place(file: File, offset: int) -> str:
    """Return the file and the line on disk for an offset of its base."""
    line = line_in(file.text, file.base.text, file.base.line_at(offset)) if file.base else 1
    return f"{file.name}:{line}"
