"""`diffmend verify` runs the proofs of the selected patches, prints what they showed, and writes two reports."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import output, shared
from diffmend.planning import Plan
from diffmend.system import layout
from diffmend.verify import as_text, holds, prove, tally, write_reports
from diffmend.workspace import viewed_tree


def run(args: Namespace) -> int:
    target, place, selection = shared.subject_of(args)
    with viewed_tree(target, place) as tree:
        verdicts = prove(Plan(target, tree, selection), args.python, args.patches)
    if args.json:
        patches = []
        for patch, state, proofs, _ in verdicts:
            patches.append({"name": patch.name, "state": state, "proofs": [proof._asdict() for proof in proofs]})
        output.document({"target": target.name, "ok": holds(verdicts), "patches": patches})
    else:
        for patch, state, proofs, fault in verdicts:
            output.say(f"{patch.topic}/{patch.name} ({state}): {patch.subject}")
            if proofs:
                output.say(as_text(proofs))
            if fault:
                output.say(f"FAILED  {fault}")
            output.say()
        output.say(tally(verdicts))
    out = args.out or layout.cache_folder() / "reports" / target.name
    write_reports(target.name, verdicts, out)
    output.note(f"Wrote verify.md and junit.xml to {out}")
    return 0 if holds(verdicts) else 1
