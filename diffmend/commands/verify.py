from __future__ import annotations

import copy
import tempfile
from pathlib import Path

from diffmend import checkout, layout, output, report, snapshot
from diffmend.catalog import Target
from diffmend.errors import UserError
from diffmend.files import Files
from diffmend.fit import ABSENT, CONFLICT
from diffmend.options import Options
from diffmend.plan import Outcome, Plan
from diffmend.proving import Result, proofs_of, run_proofs, title
from diffmend.selection import Selection
from diffmend.tree import Tree

_SIDES = {"stock": "before", "patched": "after"}


def run(options: Options) -> int:
    target = options.load_target()
    if layout.SOURCE_TREE is None:
        raise UserError(
            "the proofs are not in the installed package; run `python apply.py verify` in a clone of diffmend"
        )
    with tempfile.TemporaryDirectory(prefix="diffmend-") as scratch:
        stock = Path(scratch, "stock")
        names = _make_stock(options, target, stock)
        plan = Plan(target, Files(Tree(stock), target.name), Selection(only=names))
        report.show_conflicts(plan)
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
    rows = {each.patch.name: _rows(each, results) for each in outcomes}
    proven = not plan.conflicts and all(own and all(row["ok"] for row in own) for own in rows.values())
    if options.json:
        patches = [
            {"name": each.patch.name, "state": each.state, "proofs": rows.get(each.patch.name, [])}
            for each in plan.outcomes
        ]
        output.document({"target": target.name, "ok": proven, "patches": patches})
    else:
        _show(plan, rows, proven)
    return 0 if proven else 1


def _is_provable(state: str, held: bool) -> bool:
    return state not in (ABSENT, CONFLICT) and not held


def _make_stock(options: Options, target: Target, stock: Path) -> list[str]:
    """Copies the user's code without the recorded fixes, and returns the selection. A `--file` is laid over the pin."""
    with checkout.viewed(options, target) as tree:
        files = Files(tree, target.name)
        plan = Plan(target, files, options.selection)
        if options.file:
            pinned = copy.copy(options)
            pinned.file, pinned.checkout = None, stock.with_name("pin")
            tree = checkout.created(pinned, target)
        snapshot.copy_code(tree, target, stock)
        snapshot.unpatch_into(files, stock)
    return [each.patch.name for each in plan.outcomes if each.state != ABSENT]


def _rows(outcome: Outcome, results: list[Result]) -> list[dict[str, object]]:
    cases: dict[str, dict[str, Result]] = {}
    proofs = proofs_of(outcome.patch)
    for result in results:
        if result.proof in proofs:
            cases.setdefault(title(result), {})[result.side] = result
    rows: list[dict[str, object]] = []
    for name, sides in cases.items():
        row: dict[str, object] = {"proof": name, "ok": [side.outcome for side in sides.values()] == ["passed"] * 2}
        for side, label in _SIDES.items():
            found = sides.get(side)
            row[label] = (
                "NOT RUN"
                if not found
                else found.text
                if found.outcome == "passed"
                else f"{found.outcome.upper()}: {found.text}"
            )
        rows.append(row)
    return rows


def _show(plan: Plan, rows: dict[str, list[dict[str, object]]], proven: bool) -> None:
    for outcome in plan.outcomes:
        patch, own = outcome.patch, rows.get(outcome.patch.name)
        remark = f" ({outcome.state}, so not run)" if own is None else "" if own else " (FAILED: no proof ran)"
        output.say(f"{patch.topic}/{patch.name}: {patch.subject}{remark}")
        for row in own or ():
            verdict = "ok    " if row["ok"] else "FAILED"
            output.table(
                [(verdict, "proof", str(row["proof"])), *(("", label, str(row[label])) for label in _SIDES.values())]
            )
        output.say()
    every = [row for own in rows.values() for row in own]
    output.say(
        f"{sum(bool(row['ok']) for row in every)} of {len(every)} proofs hold." + ("" if proven else " Not proven.")
    )
