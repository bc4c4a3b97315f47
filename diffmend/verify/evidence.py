"""What `verify` found for each patch: as text, Markdown and JUnit XML, and remembered for `pr`."""

from __future__ import annotations

import hashlib
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

from diffmend.patchfile import Patch
from diffmend.syntax import markdown
from diffmend.system import layout
from diffmend.workspace import Files


class Row(NamedTuple):
    proof: str
    ok: bool
    before: str
    after: str


class Finding(NamedTuple):
    patch: Patch
    state: str
    rows: list[Row]
    fault: str  # why it is not proven, apart from its rows


def holds(findings: list[Finding]) -> bool:
    return not any(finding.fault or not all(row.ok for row in finding.rows) for finding in findings)


def as_text(rows: list[Row]) -> str:
    return "\n".join(
        f"{'ok' if row.ok else 'FAILED':6}  {row.proof}\n        before  {row.before}\n        after   {row.after}"
        for row in rows
    )


def tally(findings: list[Finding]) -> str:
    rows = [row for finding in findings for row in finding.rows]
    return f"{sum(row.ok for row in rows)} of {len(rows)} proofs hold." + ("" if holds(findings) else " Not proven.")


def write_reports(target: str, findings: list[Finding], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "verify.md").write_text(_as_markdown(target, findings), encoding="utf-8", errors="replace")
    (folder / "junit.xml").write_bytes(_as_junit(target, findings))


def _as_markdown(target: str, findings: list[Finding]) -> str:
    parts = [f"# Proofs for {markdown.escaped(target)}", tally(findings)]
    for patch, state, rows, fault in findings:
        parts += [f"## {markdown.escaped(f'{patch.name}: {patch.subject}')}", f"On the stock tree it is `{state}`."]
        parts += [f"**Not proven:** {markdown.escaped(fault)}"] if fault else []
        parts += [markdown.fenced(as_text(rows))] if rows else []
    return "\n\n".join(parts) + "\n"


def _as_junit(target: str, findings: list[Finding]) -> bytes:
    def text(value: str) -> str:
        return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", value)  # XML cannot hold these

    suites = ElementTree.Element("testsuites", name=text(target))
    for patch, _, rows, fault in findings:
        cases = [(row.proof, row.ok, f"before: {row.before}\nafter: {row.after}") for row in rows]
        cases += [("is proven", False, fault)] if fault else []
        name, failures = text(f"{target}.{patch.name}"), str(sum(not ok for _, ok, _ in cases))
        suite = ElementTree.SubElement(suites, "testsuite", name=name, tests=str(len(cases)), failures=failures)
        for proof, ok, told in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=text(proof))
            ElementTree.SubElement(case, "system-out" if ok else "failure").text = text(told)
    return ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)  # type: ignore[no-any-return]


def remember(files: Files, finding: Finding) -> None:
    with suppress(OSError):
        path = _place(files, finding.patch)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(finding.rows))


def recall(files: Files, patch: Patch) -> str:
    """The first proof of the last run of this very patch on these very stock files, if all of that run held."""
    with suppress(OSError, ValueError, TypeError, IndexError):
        rows = [Row(*fields) for fields in json.loads(_place(files, patch).read_text())]
        return f"before  {rows[0].before}\nafter   {rows[0].after}" if all(row.ok for row in rows) else ""
    return ""


def _place(files: Files, patch: Patch) -> Path:
    digest = hashlib.sha256(
        json.dumps([files.target, patch.name, patch.digest, [line.text for line in patch.proofs]]).encode()
    )
    for name in sorted(patch.files):
        digest.update(hashlib.sha256(files.tree.read(name) or b"").digest())
    return layout.cache_folder() / "verified" / f"{digest.hexdigest()}.json"
