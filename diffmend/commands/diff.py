from __future__ import annotations

import difflib
import io
import os

from diffmend import checkout, output, report
from diffmend.files import Files
from diffmend.options import Options
from diffmend.plan import Plan
from diffmend.tree import Tree
from diffmend.writer import Write


def run(options: Options) -> int:
    target = options.load_target()
    with checkout.viewed(options, target) as tree:
        plan = Plan(target, Files(tree, target.name), options.selection)
        writes = [] if options.strict and plan.conflicts else sorted(plan.writes)
        diff = b"".join(unified(tree, write) for write in writes)
    if options.json:
        output.document({**report.as_json(plan), "diff": diff.decode("utf-8", "surrogateescape")})
    else:
        output.raw(diff)
    report.show_conflicts(plan)
    return 1 if plan.conflicts else 0


def unified(tree: Tree, write: Write) -> bytes:
    name = os.fsencode(tree.locate(write.name).relative_to(tree.root).as_posix())
    old_name = b"/dev/null" if write.old is None else b"a/" + name
    new_name = b"/dev/null" if write.new is None else b"b/" + name
    # Git ends a line at \n alone, unlike `splitlines`.
    old, new = (io.BytesIO(data or b"").readlines() for data in (write.old, write.new))
    lines = difflib.diff_bytes(difflib.unified_diff, old, new, old_name, new_name)
    # No `diff --git` line: with it, `git apply` in a plain folder inside another repository skips the file in silence.
    return b"".join(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n" for line in lines)
