"""The files of a tree as a plan sees them: without the recorded patches, which are kept as edits."""

from __future__ import annotations

from functools import cached_property
from typing import Collection, Iterable, Mapping

from diffmend.errors import Conflict
from diffmend.patchfile import STOCK_FILES, Known, Target
from diffmend.syntax.edits import Edit, share, splice
from diffmend.syntax.source import Source, decode, encode
from diffmend.system.layout import path_fault
from diffmend.workspace.merge import WORD, Merged, stacked, unpatch
from diffmend.workspace.record import Entry, Record, read_record
from diffmend.workspace.tree import Tree
from diffmend.workspace.writer import Write

_REPLACED = 20  # lines that a file must have lost before it can count as another one


def is_in(entry: Entry, text: str, known: Known) -> bool:
    """Whether the text shows a trace of the entry's fixes."""
    merged = _unpatched(entry, text, known)
    return bool(merged.edits or merged.touched)


def _unpatched(entry: Entry, text: str, known: Known) -> Merged:
    """Another commit or a sibling script may share lines with a fix. They are not ours to take out."""
    before = entry.before or ""
    if text == splice(before, entry.edits):
        return Merged(before, entry.edits, {})
    if known.has(STOCK_FILES, entry.upstream_path, text):
        return Merged(text, [], {})
    merged = unpatch(before, entry.edits, text)
    if len(set(before.splitlines()).difference(text.splitlines())) < _REPLACED:
        return merged
    # A file that was reformatted still has the words that only the fixes brought.
    words = set(WORD.findall(" ".join(edit.text for edit in entry.edits))).difference(WORD.findall(before))
    is_the_same = 2 * len(words.intersection(WORD.findall(text))) >= len(words) if words else merged.edits
    return merged if is_the_same else Merged(text, [], {})


class File:
    def __init__(self, files: Files, name: str, upstream_path: str) -> None:
        self.name = name
        self.upstream_path = upstream_path
        self.data = files.tree.read(name)
        self.text, self.encoding = decode(name, self.data or b"")
        self.edits: list[Edit] = []
        self.digests: dict[str, str] = {}  # of the patches that those edits make up
        self.touched: dict[str, int] = {}  # patches whose lines the user changed, and about where
        self.left_over: list[Entry] = []  # what the record holds beyond the edits
        self.before = ""  # its text when it was last patched, without the fixes
        self.known = files.known
        base, is_ours = self.text, False
        for entry in files.record.get(name, []):
            if files.is_own(name, entry) and self.data is not None:
                base = self._take_out(entry.without(self.digests), base)
                self.before = self.before or entry.before or ""
                is_ours = is_ours or (entry.before is None and not base)
                entry = entry.without(self.digests)
            elif self.data is not None and is_in(entry, self.text, files.known):
                raise Conflict(f"{name}: it was patched as {entry.upstream_path} of {entry.target}; revert that first")
            self.left_over.append(entry)
        self.base = None if self.data is None or is_ours else Source(name, base)

    def _take_out(self, entry: Entry, text: str) -> str:
        merged = _unpatched(entry, text, self.known)
        edits = stacked(merged.edits, self.edits)
        found = {owner: entry.digests[owner] for edit in merged.edits for owner in edit.owners}
        self.touched.update(merged.touched if edits is not None else dict.fromkeys([*found, *merged.touched], 1))
        if edits is None:
            return text
        self.edits, self.digests = edits, {**self.digests, **found}
        self.touched = {name: line for name, line in self.touched.items() if name not in found}
        return merged.base

    @cached_property
    def is_stock(self) -> bool:
        """Whether the base is upstream's file at some commit."""
        return self.base is not None and self.known.has(STOCK_FILES, self.upstream_path, self.base.text)

    def edits_with(self, leaving: Collection[str], arriving: Iterable[Edit] = ()) -> list[Edit]:
        staying = (
            edit._replace(owners=tuple(name for name in edit.owners if name not in leaving)) for edit in self.edits
        )
        return share([*(edit for edit in staying if edit.owners), *arriving])

    def text_with(self, edits: list[Edit]) -> str:
        return splice(self.base.text if self.base else "", edits)

    def bytes_with(self, edits: list[Edit]) -> bytes | None:
        try:
            return encode(self.text_with(edits), self.encoding) if self.base or edits else None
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
            entries[:] = [entry.renamed(target.renamed) if self.is_own(name, entry) else entry for entry in entries]
            for entry in (entry for entry in entries if self.is_own(name, entry)):
                self.recorded.setdefault(entry.upstream_path, set()).update(entry.digests)

    def is_own(self, name: str, entry: Entry) -> bool:
        is_in_view = self.tree.name_for(entry.upstream_path) == name and bool(self.tree.only or not path_fault(name))
        return is_in_view and entry.target.lower() == self.target.lower()

    @property
    def recorded_patches(self) -> set[str]:
        return {name for names in self.recorded.values() for name in names}

    def get(self, upstream_path: str) -> File | None:
        """None where `--file` puts the path out of view. Raises Conflict if the file cannot be used."""
        name = self.tree.name_for(upstream_path)
        if name is None:
            return None
        if name not in self._files:
            self._files[name] = File(self, name, upstream_path)
        return self._files[name]

    def rewritten(
        self, changes: dict[File, list[Edit]], settled: Mapping[File, Mapping[str, str]]
    ) -> tuple[list[Write], Record]:
        """The writes and the record that give each file these edits.

        `settled` has the digests of the patches that arrive or are not needed. Of any other patch that was not found in
        its file, the record keeps what it has, since the file may only be stashed.
        """
        writes, record = [], dict(self.record)
        for file, edits in changes.items():
            writes.append(Write(file.name, file.data, file.bytes_with(edits)))
            digests = {**file.digests, **settled.get(file, {})}
            owners = {owner: digests[owner] for edit in edits for owner in edit.owners}
            newest = Entry(self.target, file.upstream_path, file.base.text if file.base else None, edits, owners)
            outdated = set(settled.get(file, {})).difference(file.touched)
            others = [entry.without(outdated) if self.is_own(file.name, entry) else entry for entry in file.left_over]
            record[file.name] = [entry for entry in (newest, *others) if entry.edits]
        return [write for write in writes if write.old != write.new], record
