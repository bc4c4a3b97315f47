"""Reads and writes `.diffmend/record.json`, which holds what `revert` and an upgrade need.

For each patched file it has the text before the fixes, and the edits that made the text after. Users keep records, so
every release must read every earlier one.
"""

from __future__ import annotations

import hashlib
import json
from typing import Any, Collection, Dict, List, Mapping, NamedTuple

from diffmend.errors import UserError
from diffmend.syntax.edits import Edit, owners_of, without_owners
from diffmend.system.layout import RECORD_FOLDER
from diffmend.workspace.tree import Tree

_FORMAT = 1
RECORD = f"{RECORD_FOLDER}/record.json"


class Entry(NamedTuple):
    target: str
    upstream_path: str
    before: str | None  # None if a patch added the file
    edits: list[Edit]
    digests: dict[str, str]  # of each patch, as it was when it went in

    def without(self, names: Collection[str]) -> Entry:
        digests = {name: digest for name, digest in self.digests.items() if name not in names}
        return self._replace(edits=without_owners(self.edits, names), digests=digests)

    def renamed(self, names: Mapping[tuple[str, str], str]) -> Entry:
        """Give each patch the name that it has now. `names` is a target's `renamed`."""
        current = {name: names.get((name, self.upstream_path), name) for name in self.digests}
        edits = []
        for edit in self.edits:
            owners = sorted(current[name] for name in edit.owners)
            edits.append(edit._replace(owners=tuple(owners)))
        return self._replace(edits=edits, digests={current[name]: digest for name, digest in self.digests.items()})


# A file's newest entry comes first. The others hold fixes that were edited or stashed when it was last written.
Record = Dict[str, List[Entry]]


def read_record(tree: Tree) -> Record:
    path = tree.root / RECORD
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != _FORMAT:
            raise UserError(f"{path} has format {stored['format']}, not {_FORMAT}; upgrade diffmend to read it")
        # `checksum` and `earlier` are optional.
        if "checksum" in stored and stored.pop("checksum") != _checksum(stored):
            raise ValueError("its text is not the one that was written")
        earlier = stored.get("earlier", {})
        record = {}
        for name, newest in stored["files"].items():
            record[name] = [_entry(fields) for fields in (newest, *earlier.get(name, []))]
        return record
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is damaged ({error!r:.80}); delete it to go on, after which revert cannot take the fixes out"
        ) from None


def _entry(fields: Any) -> Entry:
    edits = [Edit(**{**edit, "owners": tuple(edit["owners"])}) for edit in fields["edits"]]
    entry = Entry(**{**fields, "edits": edits, "digests": dict(fields["digests"])})
    offsets, texts = [0], [entry.target, entry.upstream_path, entry.before or ""]
    for edit in edits:
        offsets += [edit.start, edit.end]
        texts.append(edit.text)
    offsets.append(len(entry.before or ""))
    are_texts = all(isinstance(text, str) for text in texts)
    if offsets != sorted(offsets) or not are_texts or owners_of(edits) != set(entry.digests):
        raise ValueError("its edits do not fit its text")
    return entry


def _fields(entry: Entry) -> dict[str, object]:
    return {**entry._asdict(), "edits": [edit._asdict() for edit in entry.edits]}


def _checksum(stored: object) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


def dump_record(record: Record) -> bytes | None:
    """Return None for an empty record, which has no file."""
    files, earlier = {}, {}
    for name, entries in record.items():
        if entries:
            files[name] = _fields(entries[0])
        if len(entries) > 1:
            earlier[name] = [_fields(entry) for entry in entries[1:]]
    if not files:
        return None
    stored = {"format": _FORMAT, "files": files, "earlier": earlier}
    return json.dumps({**stored, "checksum": _checksum(stored)}, sort_keys=True).encode()
