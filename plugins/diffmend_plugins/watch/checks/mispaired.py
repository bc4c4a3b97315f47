"""An image meets the caption of another row.

The loader's batch is taken for the truth. Each row is followed through the script's own tensor code, its caches, its
tokenizers and its encoders, to the model that gets the noisy image. A row is not judged if its caption is empty or is
none that the loader has given, or if it is a mixture of rows. A call with only wrong captions, beside one with the right ones,
is taken for negative examples. Of tokenizers it follows those of transformers, and it does not see what is swapped before the loader.
"""

from __future__ import annotations

from typing import Any

from diffmend_plugins.watch.batches import Cell, Row
from diffmend_plugins.watch.checks import Check
from diffmend_plugins.watch.marks import Draw
from diffmend_plugins.watch.places import Place, here
from diffmend_plugins.watch.tracing import Trace

_MOST_CAPTIONS = 5000


class Mispaired(Check):
    needs_tracing = True

    def __init__(self, watcher: Any) -> None:
        super().__init__(watcher)
        self.owners: dict[str, set[tuple[int, ...]]] = {}  # the pictures of each caption
        self.calls: list[tuple[list[str], Place]] = []  # the verdicts of each, since the last backward pass
        self.rows = self.judged = self.wrong = 0
        self.example: tuple[str, Place] | None = None

    def on_batch(self, rows: list[Row]) -> None:
        for row in rows:
            for text in filter(None, map(_plain, row.texts)):
                if len(self.owners) < _MOST_CAPTIONS or self.watcher.backwards:
                    self.owners.setdefault(text, set()).add(row.picture)

    def on_training_rows(self, batches: list[tuple[int, Trace]]) -> None:
        count, noisy = next(((count, trace) for count, trace in batches if trace.marked(Draw)), (0, Trace()))
        conditions = [trace.rows for _, trace in batches if not trace.marked(Draw) and len(trace.rows) in (1, count)]
        self.rows += count
        verdicts = []
        for index in range(count) if noisy.rows else ():
            owners = {source.row for source in _at(noisy.rows, index) if isinstance(source, Cell)}
            if len(owners) == 1:
                verdicts += self._judge(owners.pop(), [_at(rows, index) for rows in conditions])
        if verdicts:
            self.calls.append((verdicts, here()))

    def on_backward(self) -> None:
        calls, self.calls = self.calls, []
        has_positives = any(not any(verdicts) for verdicts, _ in calls)
        for verdicts, place in calls:
            if has_positives and all(verdicts):
                continue
            self.judged += len(verdicts)
            self.wrong += len(list(filter(None, verdicts)))
            if any(verdicts) and not self.example:
                self.example = max(verdicts), place
        if self.example and self.wrong > 1 and self.wrong * 10 >= self.judged:
            text, place = self.example
            self.report(f"{self.wrong} of {self.judged} judged rows, of {self.rows} so far, meet {text}.", place)

    def _judge(self, row: Row, conditions: list[frozenset[Any]]) -> list[str]:
        """Return the worst verdict on the row's inputs, or nothing if none can be judged."""
        verdicts = []
        for sources in conditions:
            # Where one input is made of several sources, one that is right clears it.
            each = [verdict for verdict in (self._verdict(row, source) for source in sources) if verdict is not None]
            verdicts += [min(each)] if each else []
        return sorted(verdicts)[-1:]

    def _verdict(self, row: Row, source: Any) -> str | None:
        """Return what is wrong, an empty string if nothing is, or None if that cannot be told."""
        if isinstance(source, Cell):
            other, field = source
            if field in other.pictures or field not in row.tensors:
                return None
            is_its_own = row.tensors[field] == other.tensors[field] or row.picture == other.picture != ()
            return "" if is_its_own else f"the '{field}' of another row"
        # A template or a system prompt may stand around the caption.
        text = _plain(source)
        caption = max((known for known in self.owners if known in text), key=len, default="")
        if not (caption and row.texts):
            return None
        if any(len(own) >= len(caption) and own in text for own in map(_plain, row.texts)):
            return ""
        if len(caption) * 2 < len(text) and len(caption) < 12:
            return None  # a short caption may be a word of any text
        return "" if row.picture in self.owners[caption] else f"the caption of another row, such as {caption[:60]!r}"

    def on_close_end(self) -> None:
        self.owners.clear()
        if self.judged:
            self.made(f"{self.judged} of {self.rows} rows judged, {self.wrong} mispaired")
        elif self.rows:
            self.not_made(
                f"0 of {self.rows} rows judged: their images or captions could not be followed from the loader"
            )
        else:
            self.not_made("0 rows judged: no model was given noise that the script had drawn")


def _at(rows: Any, index: int) -> frozenset[Any]:
    return frozenset(rows[index % len(rows)])


def _plain(text: str) -> str:
    return " ".join(text.lower().split())


CHECK = Mispaired
