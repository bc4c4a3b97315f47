"""A checkout's record: for each patched file, its text before and the edits that made the text after."""

from __future__ import annotations

import hashlib
import json
from typing import Any, Collection, Dict, List, Mapping, NamedTuple

from diffmend.errors import UserError
from diffmend.syntax.edits import Edit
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
        edits = [edit._replace(owners=tuple(name for name in edit.owners if name not in names)) for edit in self.edits]
        digests = {name: digest for name, digest in self.digests.items() if name not in names}
        return self._replace(edits=[edit for edit in edits if edit.owners], digests=digests)

    def renamed(self, names: Mapping[tuple[str, str], str]) -> Entry:
        new = {name: names.get((name, self.upstream_path), name) for name in self.digests}
        edits = [edit._replace(owners=tuple(sorted(map(new.__getitem__, edit.owners)))) for edit in self.edits]
        return self._replace(edits=edits, digests={new[name]: digest for name, digest in self.digests.items()})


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
        return {name: [*map(_entry, [fields, *earlier.get(name, [])])] for name, fields in stored["files"].items()}
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UserError(
            f"{path} is damaged ({error!r:.80}); delete it to go on, after which revert cannot take the fixes out"
        ) from None


def _entry(fields: Any) -> Entry:
    edits = [Edit(**{**edit, "owners": tuple(edit["owners"])}) for edit in fields["edits"]]
    entry = Entry(**{**fields, "edits": edits, "digests": dict(fields["digests"])})
    offsets = [0, *(offset for edit in edits for offset in (edit.start, edit.end)), len(entry.before or "")]
    texts = [entry.target, entry.upstream_path, entry.before or "", *(edit.text for edit in edits)]
    owners = {owner for edit in edits for owner in edit.owners}
    if offsets != sorted(offsets) or not all(isinstance(text, str) for text in texts) or owners != set(entry.digests):
        raise ValueError("its edits do not fit its text")
    return entry


def _checksum(stored: object) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()


def dump_record(record: Record) -> bytes | None:
    """None stands for no file."""
    files = {
        name: [{**entry._asdict(), "edits": [edit._asdict() for edit in entry.edits]} for entry in entries]
        for name, entries in record.items()
        if entries
    }
    stored = {
        "format": _FORMAT,
        "files": {name: entries[0] for name, entries in files.items()},
        "earlier": {name: entries[1:] for name, entries in files.items() if entries[1:]},
    }
    return json.dumps({**stored, "checksum": _checksum(stored)}, sort_keys=True).encode() if files else None
