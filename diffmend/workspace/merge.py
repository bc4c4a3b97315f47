"""Takes recorded fixes out of a file that the user has edited since, and keeps the user's edits.

This is a three-way merge. The record gives the text *before* the fixes and their edits, and so the text *after* them.
The third text is the file as it is *now*. Each edit's lines are followed from "after" into "now", and each patch then
falls into one of three classes:

- *Intact*: all of its edits were found unchanged. They are replaced by the old text.
- *Gone*: no edit has left a trace, as after `git stash`. There is nothing to take out.
- *Touched*: anything in between. Its lines stay, since they now hold something of the user's.

`git merge-file` would refuse wherever a user's edit lies right beside ours. Here only our own lines count.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections import Counter
from functools import cached_property
from typing import NamedTuple

from diffmend.syntax.edits import Edit, spans_after, splice
from diffmend.syntax.source import NEWLINE, Source
from diffmend.workspace.line_map import LineMap

_WORD = re.compile(r"\w+")


class Merged(NamedTuple):
    base: str  # the file as the user would have it without the intact patches
    edits: list[Edit]  # these turn `base` into the file as it is
    touched: dict[str, int]  # patches whose lines the user changed, and about where; they stay in `base`


class _Followed(NamedTuple):
    """What has become of one recorded edit."""

    edit: Edit
    span: tuple[int, int] | None  # where its text stands now, if that is unchanged
    leaves_no_trace: bool
    line: int  # where to look if its text has changed


def words_of(text: str) -> set[str]:
    return set(_WORD.findall(text))


def unpatch(before: str, edits: list[Edit], current: str) -> Merged:
    if current == before:
        return Merged(before, [], {})
    texts = _ThreeTexts(before, edits, current)
    followed = [texts.follow(edit, span) for edit, span in zip(edits, spans_after(edits))]
    intact, touched = _sort_patches(followed)

    leaving = []
    for each in followed:
        # An import or a function that a touched patch shares must stay for it.
        if each.span and intact.intersection(each.edit.owners) and touched.keys().isdisjoint(each.edit.owners):
            leaving.append((each.span, each.edit))
    leaving.sort(key=lambda pair: pair[0])

    undo: list[Edit] = []
    redo = []
    shift = 0  # from an offset of the current text to the same place in the base
    for (start, end), edit in leaving:
        if undo and start < undo[-1].end:  # two edits were followed to the same lines, so neither can be trusted
            return Merged(current, [], {**dict.fromkeys(intact, texts.now.line_at(start)), **touched})
        old = texts.old_text_of(edit)
        owners = tuple(owner for owner in edit.owners if owner in intact)
        undo.append(Edit(start, end, old))
        at = start + shift
        redo.append(edit._replace(start=at, end=at + len(old), text=current[start:end], owners=owners))
        shift += len(old) - (end - start)
    return Merged(splice(current, undo), redo, touched)


def stacked(lower: list[Edit], upper: list[Edit]) -> list[Edit] | None:
    """Return the edits that do what `lower` and then `upper` do, or None if they overlap."""
    spans = spans_after(lower)
    ends = [end for _, end in spans]
    # Both kinds are sorted by their place in the text between them. At one place, a deletion of `lower` comes first,
    # then the edit of `upper`, and then the text that `lower` put there.
    placed = []
    for (start, end), edit in zip(spans, lower):
        placed.append(((start, 0 if start == end else 2), edit))
    for edit in upper:
        passed = bisect_right(ends, edit.start)  # how many of `lower` lie before it
        if passed < len(spans) and spans[passed][0] < edit.end:
            return None
        shift = ends[passed - 1] - lower[passed - 1].end if passed else 0
        placed.append(((edit.start, 1), edit._replace(start=edit.start - shift, end=edit.end - shift)))
    placed.sort(key=lambda pair: pair[0])
    return [edit for _, edit in placed]


def _sort_patches(followed: list[_Followed]) -> tuple[set[str], dict[str, int]]:
    """Return the intact patches, and the touched ones with a line each. All others are gone."""
    by_patch: dict[str, list[_Followed]] = {}
    for each in followed:
        for owner in each.edit.owners:
            by_patch.setdefault(owner, []).append(each)
    intact, touched = set(), {}
    for name, own in by_patch.items():
        lost = [each for each in own if each.span is None]
        if not lost:
            intact.add(name)
        elif not all(each.leaves_no_trace for each in own):
            touched[name] = lost[0].line
    return intact, touched


class _ThreeTexts:
    def __init__(self, before: str, edits: list[Edit], current: str) -> None:
        self.before = Source("", before)
        self.after = Source("", splice(before, edits))
        self.now = Source("", current)
        self._from_before = LineMap(self.before, self.now)
        self._from_after = LineMap(self.after, self.now)

    def follow(self, edit: Edit, span_after: tuple[int, int]) -> _Followed:
        span = self._from_after.follow(*span_after)
        is_undone = span is None and self._from_before.follow(edit.start, edit.end) is not None
        if span is None and not edit.text and not is_undone:  # a deletion, one of whose neighbours was edited
            span = self._from_after.beside(span_after[0])
        # The file may have come by an import in any way, so an import is no trace of a fix.
        is_import = edit.key.startswith("import")
        leaves_no_trace = is_undone or is_import or (span is None and self._lacks(edit))
        return _Followed(edit, span, leaves_no_trace, self._from_after.first_change_from(span_after[0]))

    def old_text_of(self, edit: Edit) -> str:
        """Return what the edit replaced, with the line ends that the file has now."""
        old = self.before.text[edit.start : edit.end]
        return old if self.now.eol == self.after.eol else NEWLINE.sub(self.now.eol, old)

    @cached_property
    def _words_before(self) -> set[str]:
        return words_of(self.before.text)

    @cached_property
    def _gained_words(self) -> set[str]:
        """Those that the file now has more often than before the fixes."""
        return set(Counter(_WORD.findall(self.now.text)) - Counter(_WORD.findall(self.before.text)))

    def _lacks(self, edit: Edit) -> bool:
        """Whether the file has the lines that the edit replaced, and none of the words that it brought."""
        before = self.before
        first, last = before.line_at(edit.start), before.line_at(max(edit.start, edit.end - 1))
        start, end = before.starts[first - 1], before.starts[last]
        only_adds_lines = start == edit.start == edit.end and edit.text.endswith(("\n", "\r"))
        if not only_adds_lines and not self._from_before.has_lines(first, last):
            return False
        new_lines = before.text[start : edit.start] + edit.text + before.text[edit.end : end]
        brought = words_of(new_lines) - words_of(before.text[start:end])
        # Words that are new to the whole file are the best evidence, where there are any.
        return self._gained_words.isdisjoint(brought - self._words_before or brought)
