"""Runs proofs in another interpreter, and reads what came of them. tests/upstream/worker.py is the other end."""

from __future__ import annotations

import os
import tempfile
from pathlib import Path
from typing import Collection, NamedTuple, Sequence

from diffmend.matching import ABSENT, CONFLICT, PENDING
from diffmend.patchfile import Patch, Scoped
from diffmend.planning import Outcome, Plan, Selection
from diffmend.system import worker
from diffmend.system.notices import log
from diffmend.verify.evidence import Finding, Row, remember
from diffmend.workspace import Origin, Tree, copy_code, created_tree, unpatch_into


class Result(NamedTuple):
    proof: str
    case: str  # its parameters, if it has any
    side: str  # "stock" or "patched"
    outcome: str  # "passed", "failed" or "skipped"; on the stock side, failing as reported passes
    text: str

    @property
    def title(self) -> str:
        return self.proof.rpartition("::")[2] + (f"[{self.case}]" if self.case else "")


def proofs_of(patch: Patch, paths: Collection[str] | None = None) -> dict[str, Scoped]:
    """Those about these files, by absolute path. They are named from the folder that holds the patches' folder."""
    root = Path(os.path.realpath(patch.path)).parents[3]
    lines = (line for line in patch.proofs if paths is None or any(map(line.covers, paths)))
    return {str(root / line.text): line for line in lines}


def prove(selected: Plan, python: str | None, patch_folders: Sequence[Path]) -> list[Finding]:
    """On a copy of the user's code without the recorded fixes. A single script is laid over the pin."""
    target, tree = selected.target, selected.files.tree
    names = [each.patch.name for each in selected.outcomes if each.state != ABSENT]
    if not names:
        return []
    target = target.narrowed(selected.chosen)
    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        stock = Path(scratch, "stock")
        copy_code(created_tree(target, Origin(Path(scratch, "pin"))) if tree.only else tree, target, stock)
        unpatch_into(selected.files, stock)
        plan = Plan(target, Tree(stock), Selection(only=names))
        paths = {each.patch.name: _provable_paths(each) for each in plan.outcomes}
        order = {
            "target": target.name,
            "stock": str(stock),
            "scratch": scratch,
            "names": names,
            "paths": paths,
            "patches": [str(path.absolute()) for path in patch_folders],
            "proofs": sorted(
                {proof for each in plan.outcomes for proof in proofs_of(each.patch, paths[each.patch.name])}
            ),
        }
        results = []
        for _, event in worker.ask(python, "verify", "tests.upstream.worker", [order]) if order["proofs"] else ():
            results.append(Result(*event["result"]))
            log.info(f"[{len(results)}/{event['total']}] {results[-1].side:7} {results[-1].title}")
        findings = [_finding(each, results, paths[each.patch.name]) for each in plan.outcomes]
        for finding in (finding for finding in findings if finding.state == PENDING):
            remember(plan.files, finding._replace(patch=selected.target.patches[finding.patch.name]))
    return findings


def _provable_paths(outcome: Outcome) -> list[str]:
    return [
        path for unit in outcome.units if unit.state not in (ABSENT, CONFLICT) and not unit.held for path in unit.paths
    ]


def _finding(outcome: Outcome, results: list[Result], paths: list[str]) -> Finding:
    cases: dict[str, dict[str, Result]] = {}
    proofs = proofs_of(outcome.patch, paths)
    for proof in proofs:
        for result in (result for result in results if result.proof == proof):
            cases.setdefault(result.title, {})[result.side] = result
    rows = [
        Row(
            name,
            [side.outcome for side in sides.values()] == ["passed"] * 2,
            _told(sides.get("stock")),
            _told(sides.get("patched")),
        )
        for name, sides in cases.items()
    ]
    stopped = [unit.detail for unit in outcome.units if unit.state == CONFLICT or unit.held]
    return Finding(
        outcome.patch, outcome.state, rows, stopped[0] if stopped else "no proof ran" if paths and not rows else ""
    )


def _told(result: Result | None) -> str:
    if result is None:
        return "NOT RUN"
    return result.text if result.outcome == "passed" else f"{result.outcome.upper()}: {result.text}"
