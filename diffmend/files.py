"""The files of a tree as a plan sees them: without the recorded patches, which are kept as edits."""

from __future__ import annotations

from typing import Collection, Iterable

from diffmend.edits import Edit, share, splice
from diffmend.errors import Conflict
from diffmend.merge import Merged, unpatch
from diffmend.outline import Function
from diffmend.record import Entry, Record, read_record
from diffmend.source import Source, decode, encode
from diffmend.tree import Tree, path_fault
from diffmend.writer import Write


class File:
    def __init__(self, tree: Tree, name: str, upstream_path: str, entry: Entry | None) -> None:
        self.name = name
        self.upstream_path = upstream_path
        self.data = tree.read(name)
        text, self.encoding = decode(name, self.data or b"")
        merged = Merged(text, [], {})
        if entry and self.data is not None:
            merged = unpatch(entry.before or "", entry.edits, text)
        self.edits, self.touched = merged.edits, merged.touched
        self.digests = {owner: entry.digests[owner] for edit in self.edits for owner in edit.owners} if entry else {}
        is_ours = entry is not None and entry.before is None and not merged.base
        self.functions: list[Function] = []  # of the base, once it has been parsed
        self.base = None if self.data is None or is_ours else Source(name, merged.base)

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

    def __init__(self, tree: Tree, target: str) -> None:
        self.tree = tree
        self.target = target
        self.record = read_record(tree)
        self._files: dict[str, File] = {}
        self.recorded = {
            entry.upstream_path: entry
            for name, entry in self.record.items()
            if entry.target == target
            and tree.name_for(entry.upstream_path) == name
            and (tree.only or not path_fault(name))
        }

    @property
    def recorded_patches(self) -> set[str]:
        return {name for entry in self.recorded.values() for name in entry.digests}

    def get(self, upstream_path: str) -> File | None:
        """None where `--file` puts the path out of view. Raises Conflict if the file cannot be used."""
        name = self.tree.name_for(upstream_path)
        if name is None:
            return None
        if name not in self._files:
            other = self.record.get(name)
            if other and upstream_path not in self.recorded:
                raise Conflict(f"{name}: it was patched as {other.upstream_path} of {other.target}; revert that first")
            self._files[name] = File(self.tree, name, upstream_path, other)
        return self._files[name]

    def rewritten(
        self, changes: dict[File, list[Edit]], digests: dict[File, dict[str, str]]
    ) -> tuple[list[Write], Record]:
        """The writes and the record that give each file these edits. `digests` are those of the arriving patches."""
        writes, record = [], dict(self.record)
        for file, edits in changes.items():
            writes.append(Write(file.name, file.data, file.bytes_with(edits)))
            record.pop(file.name, None)
            if edits:
                known = {**file.digests, **digests.get(file, {})}
                owners = {owner: known[owner] for edit in edits for owner in edit.owners}
                record[file.name] = Entry(
                    self.target, file.upstream_path, file.base.text if file.base else None, edits, owners
                )
        return [write for write in writes if write.old != write.new], record
