"""Trains each script on tracer data, and reports crashes and mispaired rows.
It runs the scripts as they stand, on a tiny model, so it needs your training environment.

example:
  diffmend audit --target diffusers --script my_script.py
"""

from __future__ import annotations

import argparse
from argparse import Namespace
from contextlib import suppress
from functools import partial

from diffmend.audit import name_cures, plans_for, run_auditor, scripts_named, tree_for
from diffmend.cli import audit_report, output, shared
from diffmend.errors import UserError, quoted
from diffmend.system import layout
from diffmend.workspace import Origin


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is no number of seconds above 0")


SHARED = "checkout as pin ref source pins python json"
OWN = {
    "--script": {**shared.SEVERAL, "dest": "scripts", "help": "just these of upstream's, or the path of your own"},
    "--scenario": {**shared.SEVERAL, "dest": "scenarios", "help": "just these scenarios"},
    "--limit": {"type": _seconds, "metavar": "SECONDS", "help": "stop a run after this long; default 120"},
    "--pretend-gpu": {"action": "store_true", "help": "also refuse a tensor left on the CPU, as CUDA would"},
    "--out": {"type": shared.path, "metavar": "DIR", "help": "for audit.html; default: in the cache"},
}


def run(args: Namespace) -> int:
    target = shared.target_of(args.target, args.patches, args.pins)
    words = [*args.scripts, *([str(args.file)] if args.file else [])]
    if not target.tools["audit"]:
        raise UserError(f"{target.name} has no audit; `verify` runs its proofs")
    if args.only or args.skip or args.extra:
        raise UserError("audit runs the scripts as they stand; choose patches with apply, and scripts with --script")
    if args.original and not words:
        raise UserError("--as names the original of a --script; give that too")
    out = args.out or layout.cache_folder() / "reports" / target.name
    out.mkdir(parents=True, exist_ok=True)  # before the wait
    with tree_for(words, target, Origin(args.checkout, args.pin, args.ref, args.source)) as tree:
        scripts = scripts_named(words, target, tree, args.original)
        plans = plans_for(scripts, target, tree, args.original)
        folders = [str(tree.root / name) for name in target.import_folders] if tree else []
        order = {"path": folders, "scenarios": args.scenarios, "limit": args.limit, "on_device": args.pretend_gpu}
        audit = partial(run_auditor, target.tools["audit"], order=order, python=args.python)
        scenarios = audit(scripts)
        name_cures(scripts, plans, audit)
    scripts = [script for script in scripts if script.cells]
    if not scripts:
        raise UserError("none of these scripts has the flags for those scenarios; leave --scenario out")
    is_clean = all(cell.is_ok for script in scripts for cell in script.cells.values())
    sheet = out / "audit.html"
    if args.json:
        result = audit_report.as_json(scripts, scenarios)
        output.document({"target": target.name, "ok": is_clean, "sheet": str(sheet), **result})
    else:
        audit_report.show(scripts, scenarios)
    sheet.write_text(audit_report.as_html(scripts, scenarios), encoding="utf-8", errors="replace")
    output.note(f"Wrote each image with its captions to {sheet}")
    places = [
        f"--checkout {quoted(tree.shown)}"
        if tree and script.shown == tree.shown / script.origin
        else f"--file {quoted(script.shown)}"
        for script in scripts
        if any(cell.cures for cell in script.cells.values())
    ]
    for place in dict.fromkeys(places):
        output.note(f"To put the cures in: apply --target {target.name} {place}")
    return 0 if is_clean else 1
