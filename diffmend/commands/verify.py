from __future__ import annotations

import copy
import tempfile
from pathlib import Path

from diffmend import checkout, evidence, layout, output, snapshot
from diffmend.catalog import Target
from diffmend.errors import UserError
from diffmend.evidence import Finding, Row
from diffmend.files import Files
from diffmend.fit import ABSENT, CONFLICT, PENDING
from diffmend.options import Options
from diffmend.plan import Outcome, Plan
from diffmend.proving import Result, proofs_of, run_proofs, title
from diffmend.selection import Selection
from diffmend.tree import Tree


def run(options: Options) -> int:
    target = options.load_target()
    if layout.SOURCE_TREE is None:
        raise UserError(
            "the proofs are not in the installed package; run `python apply.py verify` in a clone of diffmend"
        )
    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        stock = Path(scratch, "stock")
        names, paths = _make_stock(options, target, stock)
        target = target.narrowed(paths)
        plan = Plan(target, Files(Tree(stock), target.name, target.known), Selection(only=names))
        outcomes = [each for each in plan.outcomes if any(_is_provable(unit.state, unit.held) for unit in each.units)]
        proofs = sorted({proof for each in outcomes for proof in proofs_of(each.patch)})
        order = {
            "target": target.name,
            "stock": str(stock),
            "names": names,
            "paths": [path for unit in plan.units if _is_provable(unit.state, unit.held) for path in unit.paths],
            "patches": [str(path.absolute()) for path in options.patches],
        }
        results = run_proofs(proofs, dict(order), options.python, layout.SOURCE_TREE, Path(scratch)) if proofs else []
        findings = [_finding(each, results, each in outcomes) for each in plan.outcomes]
        for finding in (finding for finding in findings if finding.state == PENDING):
            evidence.remember(plan.files, finding)
    if options.json:
        patches = [
            {"name": each.patch.name, "state": each.state, "proofs": [row._asdict() for row in each.rows]}
            for each in findings
        ]
        output.document({"target": target.name, "ok": evidence.holds(findings), "patches": patches})
    else:
        _show(findings)
    out = options.out or layout.cache_folder() / "reports" / target.name
    out.mkdir(parents=True, exist_ok=True)
    (out / "verify.md").write_text(evidence.as_markdown(target.name, findings), encoding="utf-8", errors="replace")
    (out / "junit.xml").write_bytes(evidence.as_junit(target.name, findings))
    output.note(f"Wrote verify.md and junit.xml to {out}")
    return 0 if evidence.holds(findings) else 1


def _is_provable(state: str, held: bool) -> bool:
    return state not in (ABSENT, CONFLICT) and not held


def _make_stock(options: Options, target: Target, stock: Path) -> tuple[list[str], dict[str, list[str]]]:
    """Copies the user's code without the recorded fixes, and returns the selection. A `--file` is laid over the pin."""
    with checkout.viewed(options, target) as tree:
        files = Files(tree, target.name, target.known)
        plan = Plan(target, files, options.selection)
        if options.file:
            pinned = copy.copy(options)
            pinned.file, pinned.checkout = None, stock.with_name("pin")
            tree = checkout.created(pinned, target)
        snapshot.copy_code(tree, target, stock)
        snapshot.unpatch_into(files, stock)
    names = [each.patch.name for each in plan.outcomes if each.state != ABSENT]
    return names, options.selection.to_apply(target, files.recorded_patches)


def _finding(outcome: Outcome, results: list[Result], was_run: bool) -> Finding:
    cases: dict[str, dict[str, Result]] = {}
    proofs = proofs_of(outcome.patch)
    for result in results:
        if was_run and result.proof in proofs:
            cases.setdefault(title(result), {})[result.side] = result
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
        outcome.patch, outcome.state, rows, stopped[0] if stopped else "no proof ran" if was_run and not rows else ""
    )


def _told(result: Result | None) -> str:
    if result is None:
        return "NOT RUN"
    return result.text if result.outcome == "passed" else f"{result.outcome.upper()}: {result.text}"


def _show(findings: list[Finding]) -> None:
    for patch, state, rows, fault in findings:
        output.say(f"{patch.topic}/{patch.name} ({state}): {patch.subject}")
        output.say("\n".join(filter(None, [evidence.as_text(rows), fault and f"FAILED  {fault}"])) + "\n")
    output.say(evidence.summary(findings))
