"""A checkout's record: for each patched file, its text before and the edits that made the text after."""

from __future__ import annotations

import json
from typing import Any, Dict, NamedTuple

from diffmend.edits import Edit
from diffmend.errors import UserError
from diffmend.tree import RECORD_FOLDER, Tree

FORMAT = 1
NAME = f"{RECORD_FOLDER}/record.json"


class Entry(NamedTuple):
    target: str
    upstream_path: str
    before: str | None  # None if a patch added the file
    edits: list[Edit]
    digests: dict[str, str]  # of each patch, as it was when it went in


Record = Dict[str, Entry]


def read_record(tree: Tree) -> Record:
    path = tree.root / NAME
    try:
        stored = json.loads(path.read_bytes())
        if stored["format"] != FORMAT:
            raise UserError(f"{path} has format {stored['format']}, not {FORMAT}; upgrade diffmend to read it")
        return {name: _entry(fields) for name, fields in stored["files"].items()}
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


def dump_record(record: Record) -> bytes | None:
    """None stands for no file."""
    files = {
        name: {**entry._asdict(), "edits": [edit._asdict() for edit in entry.edits]} for name, entry in record.items()
    }
    return json.dumps({"format": FORMAT, "files": files}, sort_keys=True).encode() if files else None
