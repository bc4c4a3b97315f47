"""`diffmend audit` has scripts trained on a tiny model, tries the cures of what was wrong, and reports both."""

from __future__ import annotations

import posixpath
import shlex
import tempfile
from argparse import Namespace
from functools import partial
from pathlib import Path

from diffmend import audit
from diffmend.audit import AuditedScript, Legend
from diffmend.cli import audit_report, audit_sheet, output, shared
from diffmend.errors import UserError, quoted
from diffmend.patchfile import Target
from diffmend.planning import Plan
from diffmend.scan import scripts_in, settings_of, values_of
from diffmend.system import layout
from diffmend.system.launcher import Command, parts_of
from diffmend.system.secrets import masked, secrets_in
from diffmend.workspace import Tree


def run(args: Namespace) -> int:
    target = shared.target_of(args)
    command = parts_of(args.words) if args.words else None
    names = list(args.scripts)
    if args.file:
        names.append(str(args.file))
    if command and command.script and not names:
        names.append(command.script)
    if command and (len(names) != 1 or args.scenarios):
        raise UserError("the flags after -- are one run of one script; name just one --script, and no --scenario")
    if not target.tools["audit"]:
        raise UserError(f"{target.name} has no audit; `verify` runs its proofs")
    if args.original and not names:
        raise UserError("--as names the original of a --script; give that too")
    out = args.out or layout.cache_folder() / "reports" / target.name
    out.mkdir(parents=True, exist_ok=True)  # if this fails, it should fail before the wait

    with audit.tree_for(names, target, shared.origin_of(args)) as tree:
        scripts, legend = _audited(
            audit.scripts_named(names, target, tree, args.original), target, tree, command, args
        )
    if not scripts:
        raise UserError("none of these scripts has the flags for those scenarios; leave --scenario out")

    is_ok = all(script.is_clean and script.is_unharmed for script in scripts)
    sheet = out / "audit.html"
    if args.json:
        fields = audit_report.as_json(scripts, legend)
        output.document({"target": target.name, "ok": is_ok, "sheet": str(sheet), **fields})
    else:
        audit_report.show(scripts, legend.scenarios)
    page = audit_sheet.as_html(scripts, legend, [*shlex.split(output.program()), *args.typed])
    sheet.write_text(masked(page, secrets_in(args.typed)), encoding="utf-8", errors="replace")
    output.note(f"Wrote each image with its captions to {sheet}")
    _suggest_apply(scripts, target, tree)
    return 0 if is_ok else 1


def _audited(
    scripts: list[AuditedScript], target: Target, tree: Tree | None, command: Command | None, args: Namespace
) -> tuple[list[AuditedScript], Legend]:
    """Run the scripts, and then their cures. Return those that had the flags for some scenario."""
    plans = audit.plans_for(scripts, target, tree, args.original)
    order = {
        "path": [str(tree.root / name) for name in target.import_folders] if tree else [],
        "scenarios": args.scenarios,
        "limit": args.limit,
        "on_device": args.pretend_gpu,
        "on_gpu": args.gpu,
        "command": {"flags": command.flags, **settings_of(command)} if command else None,
    }
    run_auditor = partial(audit.run_auditor, target.tools["audit"], order=order, python=args.python)
    met = []
    if command:
        for script in scripts:
            if script.file in plans:
                met += _patches_met(script, plans[script.file], command)
    with tempfile.TemporaryDirectory(prefix="diffmend-sides-") as scratch:
        if args.compare:
            scripts = audit.with_sides(scripts, plans, Path(scratch).resolve())
        legend = run_auditor(scripts)
    audit.name_cures(scripts, plans, run_auditor, met)
    audit.excuse_older(scripts)
    return [script for script in scripts if script.cells], legend


def _patches_met(script: AuditedScript, plan: Plan, command: Command) -> list[str]:
    """Return the patches whose fault the command meets, and whose cure an audit could see."""
    file = plan.single_file or plan.files.get(script.origin)
    if not (file and file.base):
        return []
    values = values_of(file.base, command)
    values["script"] = posixpath.basename(file.upstream_path)
    paths = [file.upstream_path] if plan.tree.single else plan.target.paths
    findings = []
    for scanned in scripts_in(plan, {path: Path(path) for path in paths}, values):
        findings += scanned.findings
    patches = plan.target.patches
    return [each.patch for each in findings if patches[each.patch].scenarios or each.severity == "crash"]


def _suggest_apply(scripts: list[AuditedScript], target: Target, tree: Tree | None) -> None:
    places = []
    for script in scripts:
        if script.is_harmed or not any(cell.cures for cell in script.cells.values()):
            continue
        if tree and script.shown == tree.shown / script.origin:
            places.append(f"--checkout {quoted(tree.shown)}")
        else:
            places.append(f"--file {quoted(script.shown)}")
    for place in dict.fromkeys(places):
        output.note(f"To put the cures in: apply --target {target.name} {place}")
