"""Holds what `verify` found for each patch, and renders it as text, Markdown and JUnit XML.

The result is also kept in the cache, so that `pr` can quote it for the same patch on the same files.
"""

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


class Proof(NamedTuple):
    proof: str  # its name
    ok: bool
    before: str  # what it showed on the stock tree
    after: str


class Verdict(NamedTuple):
    patch: Patch
    state: str  # on the stock tree
    proofs: list[Proof]
    fault: str  # why it is not proven, apart from its proofs


def holds(verdicts: list[Verdict]) -> bool:
    return all(proof.ok for proof in _proofs_in(verdicts)) and not any(verdict.fault for verdict in verdicts)


def _proofs_in(verdicts: list[Verdict]) -> list[Proof]:
    proofs = []
    for verdict in verdicts:
        proofs += verdict.proofs
    return proofs


def as_text(proofs: list[Proof]) -> str:
    lines = []
    for name, ok, before, after in proofs:
        state = "ok" if ok else "FAILED"
        lines += [f"{state:6}  {name}", f"        before  {before}", f"        after   {after}"]
    return "\n".join(lines)


def tally(verdicts: list[Verdict]) -> str:
    proofs = _proofs_in(verdicts)
    passed = [proof for proof in proofs if proof.ok]
    text = f"{len(passed)} of {len(proofs)} proofs hold."
    return text if holds(verdicts) else f"{text} Not proven."


def write_reports(target: str, verdicts: list[Verdict], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "verify.md").write_text(_as_markdown(target, verdicts), encoding="utf-8", errors="replace")
    (folder / "junit.xml").write_bytes(_as_junit(target, verdicts))


def _as_markdown(target: str, verdicts: list[Verdict]) -> str:
    parts = [f"# Proofs for {markdown.escaped(target)}", tally(verdicts)]
    for patch, state, proofs, fault in verdicts:
        parts += [f"## {markdown.escaped(f'{patch.name}: {patch.subject}')}", f"On the stock tree it is `{state}`."]
        if fault:
            parts.append(f"**Not proven:** {markdown.escaped(fault)}")
        if proofs:
            parts.append(markdown.fenced(as_text(proofs)))
    return "\n\n".join(parts) + "\n"


def _as_junit(target: str, verdicts: list[Verdict]) -> bytes:
    def text(value: str) -> str:
        return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "?", value)  # XML cannot hold these

    suites = ElementTree.Element("testsuites", name=text(target))
    for patch, _, proofs, fault in verdicts:
        cases = [(each.proof, each.ok, f"before: {each.before}\nafter: {each.after}") for each in proofs]
        if fault:
            cases.append(("is proven", False, fault))
        name = text(f"{target}.{patch.name}")
        failures = str([ok for _, ok, _ in cases].count(False))
        suite = ElementTree.SubElement(suites, "testsuite", name=name, tests=str(len(cases)), failures=failures)
        for proof, ok, told in cases:
            case = ElementTree.SubElement(suite, "testcase", classname=name, name=text(proof))
            ElementTree.SubElement(case, "system-out" if ok else "failure").text = text(told)
    return ElementTree.tostring(suites, encoding="utf-8", xml_declaration=True)  # type: ignore[no-any-return]


def remember(files: Files, verdict: Verdict) -> None:
    with suppress(OSError):
        path = _place(files, verdict.patch)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(verdict.proofs))


def recall(files: Files, patch: Patch) -> str:
    """Return a proof from the last run of this very patch on these very stock files, if all of that run held.

    It is the first that shows the fault. One about a script that does not have the fault reads the same on both sides.
    """
    with suppress(OSError, ValueError, TypeError, IndexError):
        proofs = [Proof(*fields) for fields in json.loads(_place(files, patch).read_text())]
        showing = [each for each in proofs if each.before != each.after]
        if all(each.ok for each in proofs):
            return f"before  {showing[0].before}\nafter   {showing[0].after}"
    return ""


def _place(files: Files, patch: Patch) -> Path:
    digest = hashlib.sha256(
        json.dumps([files.target, patch.name, patch.digest, [line.text for line in patch.proofs]]).encode()
    )
    for name in sorted(patch.files):
        digest.update(hashlib.sha256(files.tree.read(name) or b"").digest())
    return layout.cache_folder() / "verified" / f"{digest.hexdigest()}.json"
