"""Shows the files of a tree as a plan needs them: as a *base* without our fixes, plus the edits that those fixes made.

Patches are always matched against the base. That is why their order never matters, and why an upgrade or a partial
revert is only another list of edits on the same base. `merge.py` finds the recorded edits in a file that the user has
edited since.
"""

from __future__ import annotations

from functools import cached_property
from typing import Collection, Iterable, Mapping

from diffmend.errors import Conflict
from diffmend.patchfile import STOCK_FILES, Known, Target
from diffmend.syntax.edits import Edit, owners_of, share, splice, without_owners
from diffmend.syntax.source import Source, decode, encode
from diffmend.system.layout import path_fault
from diffmend.workspace.merge import Merged, stacked, unpatch, words_of
from diffmend.workspace.modules import module_with_the_flags
from diffmend.workspace.record import Entry, Record, read_record
from diffmend.workspace.tree import Tree
from diffmend.workspace.writer import Write

_LINES_OF_ANOTHER_FILE = 20  # a file must have lost this many lines before it can count as replaced


def has_trace_of(entry: Entry, text: str, known: Known) -> bool:
    """Whether the text holds the entry's fixes, or what the user's edits have left of them."""
    merged = _unpatched(entry, text, known)
    return bool(merged.edits or merged.touched)


def _unpatched(entry: Entry, text: str, known: Known) -> Merged:
    """The user may have put another commit or a sibling script here. Lines that it shares with a fix are not ours."""
    before = entry.before or ""
    if text == splice(before, entry.edits):
        return Merged(before, entry.edits, {})
    without_fixes = Merged(text, [], {})
    if known.has(STOCK_FILES, entry.upstream_path, text):
        return without_fixes
    merged = unpatch(before, entry.edits, text)
    lost_lines = set(before.splitlines()) - set(text.splitlines())
    if len(lost_lines) < _LINES_OF_ANOTHER_FILE:
        return merged
    # A file that was only reformatted still has the words that the fixes brought.
    brought = words_of(" ".join(edit.text for edit in entry.edits)) - words_of(before)
    if brought:
        is_same_file = len(brought & words_of(text)) >= len(brought) / 2
    else:
        is_same_file = bool(merged.edits)
    return merged if is_same_file else without_fixes


class File:
    def __init__(self, files: Files, name: str, upstream_path: str) -> None:
        self.name = name
        self.upstream_path = upstream_path
        self.known = files.known
        self.data = files.tree.read(name)  # None if it does not exist
        self.text, self.encoding = decode(name, self.data or b"")
        self.edits: list[Edit] = []  # which make the text of the base
        self.digests: dict[str, str] = {}  # of the patches that those edits make up
        self.touched: dict[str, int] = {}  # patches whose lines the user changed, and about where
        self.left_over: list[Entry] = []  # what the record holds beyond the edits
        self.before = ""  # its text when it was last patched, without the fixes
        base, was_added_by_patch = self.text, False
        for entry in files.record.get(name, []):
            if self.data is None:
                self.left_over.append(entry)
            elif files.is_own(name, entry):
                base = self._take_out(entry.without(self.digests), base)
                self.before = self.before or entry.before or ""
                if entry.before is None and not base:
                    was_added_by_patch = True
                self.left_over.append(entry.without(self.digests))
            elif has_trace_of(entry, self.text, files.known):
                raise Conflict(f"{name}: it was patched as {entry.upstream_path} of {entry.target}; revert that first")
            else:
                self.left_over.append(entry)
        self.base = None if self.data is None or was_added_by_patch else Source(name, base)
        if self.base and name.endswith(".py") and not self.is_stock:
            self.base.flags_module = module_with_the_flags(files.tree.root / name, self.base)

    def _take_out(self, entry: Entry, text: str) -> str:
        """Return the text without the entry's fixes, and note the edits that put them back."""
        merged = _unpatched(entry, text, self.known)
        intact = owners_of(merged.edits)
        edits = stacked(merged.edits, self.edits)
        if edits is None:  # newer fixes lie on top of these, so they cannot be taken out
            self.touched.update(dict.fromkeys([*intact, *merged.touched], 1))
            return text
        self.edits = edits
        self.touched.update(merged.touched)
        for name in sorted(intact):
            self.digests[name] = entry.digests[name]
            self.touched.pop(name, None)
        return merged.base

    @cached_property
    def is_stock(self) -> bool:
        """Whether the base is upstream's file at some commit."""
        return self.base is not None and self.known.has(STOCK_FILES, self.upstream_path, self.base.text)

    def edits_with(self, leaving: Collection[str], arriving: Iterable[Edit] = ()) -> list[Edit]:
        """Return the file's edits without those of the `leaving` patches, and with the `arriving` ones."""
        return share([*without_owners(self.edits, leaving), *arriving])

    def text_with(self, edits: list[Edit]) -> str:
        return splice(self.base.text if self.base else "", edits)

    def bytes_with(self, edits: list[Edit]) -> bytes | None:
        """Return None where there would be no file."""
        if not self.base and not edits:
            return None
        try:
            return encode(self.text_with(edits), self.encoding)
        except UnicodeError:
            raise Conflict(
                f"{self.name}:1: the fix cannot be written in {self.encoding}; save the file as UTF-8"
            ) from None


class Files:
    """One target's files in one tree. Each is read once."""

    def __init__(self, tree: Tree, target: Target) -> None:
        self.tree = tree
        self.target = target.name
        self.known = target.known
        self.record = read_record(tree)
        self._files: dict[str, File] = {}
        self.recorded: dict[str, set[str]] = {}  # the patches of each upstream path
        for name, entries in self.record.items():
            for index, entry in enumerate(entries):
                if self.is_own(name, entry):
                    entries[index] = entry.renamed(target.renamed)
                    self.recorded.setdefault(entry.upstream_path, set()).update(entries[index].digests)

    def is_own(self, name: str, entry: Entry) -> bool:
        """Whether an entry of the record is about this target, and about a file that this command looks at."""
        if entry.target.lower() != self.target.lower() or self.tree.name_for(entry.upstream_path) != name:
            return False
        return bool(self.tree.single) or not path_fault(name)

    @property
    def recorded_patches(self) -> set[str]:
        return set().union(*self.recorded.values())

    def get(self, upstream_path: str) -> File | None:
        """Return None where `--file` puts the path out of view. Raise Conflict if the file cannot be used."""
        name = self.tree.name_for(upstream_path)
        if name is None:
            return None
        if name not in self._files:
            self._files[name] = File(self, name, upstream_path)
        return self._files[name]

    def rewritten(
        self, changes: dict[File, list[Edit]], settled: Mapping[File, Mapping[str, str]]
    ) -> tuple[list[Write], Record]:
        """Return the writes and the record that give each file these edits.

        `settled` has the digests of the patches that go in or are not needed. Any other patch that was not found in its
        file stays in the record, since the file may only be stashed.
        """
        writes, record = [], dict(self.record)
        for file, edits in changes.items():
            new = file.bytes_with(edits)
            if new != file.data:
                writes.append(Write(file.name, file.data, new))
            record[file.name] = self._entries(file, edits, settled.get(file, {}))
        return writes, record

    def _entries(self, file: File, edits: list[Edit], settled: Mapping[str, str]) -> list[Entry]:
        digests = {**file.digests, **settled}
        before = file.base.text if file.base else None
        entries = [Entry(self.target, file.upstream_path, before, edits, {n: digests[n] for n in owners_of(edits)})]
        outdated = set(settled).difference(file.touched)
        for entry in file.left_over:
            entries.append(entry.without(outdated) if self.is_own(file.name, entry) else entry)
        return [entry for entry in entries if entry.edits]
