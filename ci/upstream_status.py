"""Says, in Markdown, which patches upstream's newest commit has fixed and which no longer fit.

Exits 1 if one no longer fits or an upstream cannot be reached.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from typing import Any

from pins import APPLY, targets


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


if __name__ == "__main__":
    results = [report(target["name"]) for target in targets() if target["pins"]]
    sys.exit(0 if all(results) else 1)
