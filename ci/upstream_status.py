"""Says, in Markdown, which patches upstream's newest commit has fixed and which no longer fit.

It also lists the commits that change a script and have no row in history.tsv. Exits 1 if a patch no longer fits or an upstream cannot be reached.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from pins import APPLY, targets

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from diffmend.patchfile import Catalog
from diffmend.upstream import History, git


def states(target: str, *options: str) -> dict[str, Any] | str:
    """Each patch by its name, or else the error."""
    with tempfile.TemporaryDirectory() as empty:
        command = [*APPLY, "status", "--json", "--target", target, "--checkout", empty, "--with", "*", *options]
        done = subprocess.run(command, capture_output=True, text=True)
    return (
        {patch["name"]: patch for patch in json.loads(done.stdout)["patches"]}
        if done.stdout
        else done.stderr.splitlines()[-1]
    )


def report(target: str) -> bool:
    pinned, newest = states(target), states(target, "--ref", "HEAD")
    print(f"## {target}\n")
    if isinstance(newest, str) and "has none of the files" in newest:
        print("Upstream has removed every file that these patches mend. They serve the pin and older forks alone.\n")
        return True
    if isinstance(pinned, str) or isinstance(newest, str):
        print(f"Could not be checked:\n\n    {pinned if isinstance(pinned, str) else newest}\n")
        return False
    groups: dict[str, list[str]] = {
        "Fixed upstream": [],
        "No longer fits": [],
        "Still needed": [],
        "Not needed at the pin either": [],
    }
    for name, patch in newest.items():
        lost = [
            path
            for path, state in patch["file_states"].items()
            if state == "absent" != pinned[name]["file_states"][path]
        ]
        if patch["state"] == "conflict" or lost:
            groups["No longer fits"].append(f"{name}: {patch['detail'] or 'no ' + lost[0]}")
        elif patch["state"] == "pending":
            groups["Still needed"].append(name)
        else:
            groups["Fixed upstream" if pinned[name]["state"] == "pending" else "Not needed at the pin either"].append(
                name
            )
    for heading, lines in groups.items():
        print(f"{heading}: {len(lines)}\n\n" + "".join(f"    {line}\n" for line in lines))
    return not groups["No longer fits"]


def report_commits(name: str) -> None:
    target = Catalog().target(name)
    if not target.history.rows:
        return
    pin, known = target.pin(None), tuple(fix.commit for fix in target.history.rows)
    with tempfile.TemporaryDirectory() as scratch:
        history = History.cloned(pin.url, [pin.commit], Path(scratch, "upstream.git"))
        span = ["HEAD", pin.commit, f"^{known[0]}", "--", *target.history.paths]
        commits = git(history.repository, "log", "--first-parent", "--reverse", "--format=%H %as %s", *span)
    new = [f"    {line[:10]}{line[40:]}\n" for line in commits.splitlines() if not line.startswith(known)]
    print(f"Commits without a row in history.tsv: {len(new)}\n\n{''.join(new)}")


if __name__ == "__main__":
    results = []
    for name in [target["name"] for target in targets() if target["pins"]]:
        results.append(report(name))
        report_commits(name)
    sys.exit(0 if all(results) else 1)
