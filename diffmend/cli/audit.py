"""Trains each script on tracer data, and reports crashes and mispaired rows.
It runs the scripts as they stand, on a tiny model, so it needs your training environment.

example:
  diffmend audit --target diffusers --script my_script.py
  diffmend audit --target diffusers --script my_script.py --compare -- --cache_latents --train_batch_size 2 ...
"""

from __future__ import annotations

import argparse
import shlex
import tempfile
from argparse import Namespace
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Sequence

from diffmend.audit import excuse_older, name_cures, plans_for, run_auditor, scripts_named, tree_for, with_sides
from diffmend.cli import audit_report, audit_sheet, output, shared
from diffmend.errors import UserError, quoted
from diffmend.planning import Plan
from diffmend.scan import scripts_in, values_of
from diffmend.system import layout
from diffmend.system.launcher import parts_of, settings_of
from diffmend.system.secrets import masked, secrets_in
from diffmend.workspace import Origin


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) < float("inf"):
            return float(text)
    raise argparse.ArgumentTypeError(f"'{text}' is no number of seconds above 0")


USAGE = "--target NAME [options] [-- FLAGS or COMMAND]"
SHARED = "checkout file as pin ref source pins python json"
OWN = {
    "--script": {**shared.SEVERAL, "dest": "scripts", "help": "just these of upstream's, or the path of your own"},
    "--scenario": {**shared.SEVERAL, "dest": "scenarios", "help": "just these scenarios"},
    "--compare": {"action": "store_true", "help": "run it without its fixes and with all, and say if they do harm"},
    "--limit": {"type": _seconds, "metavar": "SECONDS", "help": "stop a run after this long; default 120"},
    "--pretend-gpu": {"action": "store_true", "help": "also refuse a tensor left on the CPU, as CUDA would"},
    "--out": {"type": shared.path, "metavar": "DIR", "help": "for audit.html; default: in the cache"},
}


def run(args: Namespace) -> int:
    target = shared.target_of(args.target, args.patches, args.pins)
    launcher, named, flags = parts_of(args.words)
    words = [*args.scripts, *([str(args.file)] if args.file else [])] or named
    if args.words and (len(words) != 1 or args.scenarios):
        raise UserError("the flags after -- are one run of one script; name just one --script, and no --scenario")
    if not target.tools["audit"]:
        raise UserError(f"{target.name} has no audit; `verify` runs its proofs")
    if args.original and not words:
        raise UserError("--as names the original of a --script; give that too")
    out = args.out or layout.cache_folder() / "reports" / target.name
    out.mkdir(parents=True, exist_ok=True)  # before the wait
    with tree_for(words, target, Origin(args.checkout, args.pin, args.ref, args.source)) as tree:
        scripts = scripts_named(words, target, tree, args.original)
        plans = plans_for(scripts, target, tree, args.original)
        folders = [str(tree.root / name) for name in target.import_folders] if tree else []
        order = {"path": folders, "scenarios": args.scenarios, "limit": args.limit, "on_device": args.pretend_gpu}
        command = {"flags": flags, **settings_of(launcher)} if args.words else None
        audit = partial(run_auditor, target.tools["audit"], order={**order, "command": command}, python=args.python)
        met = [name for plan in plans.values() for name in _met(plan, launcher, flags)] if command else []
        with tempfile.TemporaryDirectory(prefix="diffmend-sides-") as scratch:
            scripts = with_sides(scripts, plans, Path(scratch).resolve()) if args.compare else scripts
            found = audit(scripts)
        name_cures(scripts, plans, audit, met)
        excuse_older(scripts)
    scripts = [script for script in scripts if script.cells]
    if not scripts:
        raise UserError("none of these scripts has the flags for those scenarios; leave --scenario out")
    is_clean = all(cell.is_ok for script in scripts for cell in script.cells.values())
    is_clean = is_clean and all(each.holds for script in scripts for each in script.comparisons.values())
    sheet = out / "audit.html"
    if args.json:
        result = audit_report.as_json(scripts, found)
        output.document({"target": target.name, "ok": is_clean, "sheet": str(sheet), **result})
    else:
        audit_report.show(scripts, found.scenarios)
    page = audit_sheet.as_html(scripts, found, [*shlex.split(output.program()), *args.typed])
    sheet.write_text(masked(page, secrets_in(args.typed)), encoding="utf-8", errors="replace")
    output.note(f"Wrote each image with its captions to {sheet}")
    places = [
        f"--checkout {quoted(tree.shown)}"
        if tree and script.shown == tree.shown / script.origin
        else f"--file {quoted(script.shown)}"
        for script in scripts
        if any(cell.cures for cell in script.cells.values()) and not audit_report.is_harmed(script)
    ]
    for place in dict.fromkeys(places):
        output.note(f"To put the cures in: apply --target {target.name} {place}")
    return 0 if is_clean else 1


def _met(plan: Plan, launcher: Sequence[str], flags: Sequence[str]) -> list[str]:
    """The patches whose fault the command meets, and an audit could see."""
    origin = plan.files.tree.only[1] if plan.files.tree.only else ""
    file = plan.files.get(origin)
    if not (file and file.base):
        return []
    values = {**values_of(file.base, launcher, flags), "script": origin.rpartition("/")[2]}
    (script,) = scripts_in(plan, {origin: Path(file.name)}, values)
    patches = plan.target.patches
    return [each.patch for each in script.findings if patches[each.patch].scenarios or each.severity == "crash"]
