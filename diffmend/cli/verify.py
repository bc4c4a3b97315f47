"""Runs each proof on a stock and a patched copy, and shows before and after.
The interpreter needs diffmend's extra `verify`; for the target sample, pytest will do.

example:
  diffmend verify --target diffusers --only sdxl-vae
"""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import output, shared
from diffmend.planning import Plan
from diffmend.system import layout
from diffmend.verify import as_text, holds, prove, tally, write_reports
from diffmend.workspace import viewed_tree

SHARED = f"{shared.PLANNING} python json"
OWN = {"--out": {"type": shared.path, "metavar": "DIR", "help": "for the reports; default: in the cache"}}


def run(args: Namespace) -> int:
    target, where, selection = shared.subject_of(args)
    with viewed_tree(target, where) as tree:
        findings = prove(Plan(target, tree, selection), args.python, args.patches)
    if args.json:
        patches = [
            {"name": each.patch.name, "state": each.state, "proofs": [row._asdict() for row in each.rows]}
            for each in findings
        ]
        output.document({"target": target.name, "ok": holds(findings), "patches": patches})
    else:
        for patch, state, rows, fault in findings:
            output.say(f"{patch.topic}/{patch.name} ({state}): {patch.subject}")
            output.say("\n".join(filter(None, [as_text(rows), fault and f"FAILED  {fault}"])) + "\n")
        output.say(tally(findings))
    out = args.out or layout.cache_folder() / "reports" / target.name
    write_reports(target.name, findings, out)
    output.note(f"Wrote verify.md and junit.xml to {out}")
    return 0 if holds(findings) else 1
