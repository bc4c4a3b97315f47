"""Runs the proofs in the user's interpreter, and reads what came of them. tests/upstream/worker.py is the other end.

The proofs get a temporary copy of the user's code from which the recorded fixes were taken out. That is their stock tree.
"""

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
from diffmend.verify.evidence import Proof, Verdict, remember
from diffmend.workspace import Origin, Tree, copy_code, created_tree, unpatch_into


class Result(NamedTuple):
    proof: str
    case: str  # its parameters, if it has any
    side: str  # "stock" or "patched"
    outcome: str  # "passed", "failed" or "skipped"; on the stock side, failing as reported passes
    text: str

    @property
    def title(self) -> str:
        test = self.proof.rpartition("::")[2]
        return f"{test}[{self.case}]" if self.case else test


def proofs_of(patch: Patch, paths: Collection[str] | None = None) -> dict[str, Scoped]:
    """Return the patch's proofs that are about these files, by their absolute paths."""
    # A patch lies at ROOT/patches/TARGET/TOPIC/NAME.patch, and names its proofs from ROOT.
    root = Path(os.path.realpath(patch.path)).parents[3]
    return {str(root / line.text): line for line in patch.proofs if paths is None or line.covers_any(paths)}


def prove(selected: Plan, python: str | None, patch_folders: Sequence[Path]) -> list[Verdict]:
    names = [each.patch.name for each in selected.outcomes if each.state != ABSENT]
    if not names:
        return []
    target = selected.target.narrowed(selected.chosen)
    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        # A single script needs the rest of upstream's code, so it is laid over the pin.
        code = created_tree(target, Origin(Path(scratch, "pin"))) if selected.tree.single else selected.tree
        stock = Path(scratch, "stock")
        copy_code(code, target, stock)
        unpatch_into(selected.files, stock)
        plan = Plan(target, Tree(stock), Selection(only=names))
        results = _run(plan, names, scratch, python, patch_folders)
        verdicts = [_verdict(outcome, results) for outcome in plan.outcomes]
        for verdict in verdicts:
            if verdict.state == PENDING:
                remember(plan.files, verdict._replace(patch=selected.target.patches[verdict.patch.name]))
    return verdicts


def _run(
    plan: Plan, names: list[str], scratch: str, python: str | None, patch_folders: Sequence[Path]
) -> list[Result]:
    paths = {}
    proofs: set[str] = set()
    for outcome in plan.outcomes:
        paths[outcome.patch.name] = _provable_paths(outcome)
        proofs.update(proofs_of(outcome.patch, paths[outcome.patch.name]))
    if not proofs:
        return []
    order = {
        "target": plan.target.name,
        "stock": str(plan.tree.shown),
        "scratch": scratch,
        "names": names,
        "paths": paths,
        "patches": [str(path.absolute()) for path in patch_folders],
        "proofs": sorted(proofs),
    }
    results = []
    for _, event in worker.ask(python, "verify", "tests.upstream.worker", [order]):
        result = Result(*event["result"])
        results.append(result)
        log.info(f"[{len(results)}/{event['total']}] {result.side:7} {result.title}")
    return results


def _provable_paths(outcome: Outcome) -> list[str]:
    paths = []
    for unit in outcome.units:
        if unit.state not in (ABSENT, CONFLICT) and not unit.held:
            paths += unit.paths
    return paths


def _verdict(outcome: Outcome, results: list[Result]) -> Verdict:
    paths = _provable_paths(outcome)
    cases: dict[str, dict[str, Result]] = {}  # by title and side
    for proof in proofs_of(outcome.patch, paths):
        for result in results:
            if result.proof == proof:
                cases.setdefault(result.title, {})[result.side] = result
    proofs = []
    for title, sides in cases.items():
        before, after = sides.get("stock"), sides.get("patched")
        proofs.append(Proof(title, _passed(before) and _passed(after), _told(before), _told(after)))
    faults = [unit.detail for unit in outcome.units if unit.state == CONFLICT or unit.held]
    if paths and not proofs:
        faults.append("no proof ran")
    return Verdict(outcome.patch, outcome.state, proofs, faults[0] if faults else "")


def _passed(result: Result | None) -> bool:
    return result is not None and result.outcome == "passed"


def _told(result: Result | None) -> str:
    if result is None:
        return "NOT RUN"
    return result.text if _passed(result) else f"{result.outcome.upper()}: {result.text}"
