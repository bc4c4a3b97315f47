"""Prints each target and pin on a line, or with --json as a matrix for GitHub Actions. A bundled target has no pin."""

from __future__ import annotations

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

APPLY = [sys.executable, str(Path(__file__).resolve().parent.parent / "apply.py")]


def targets() -> Any:
    return json.loads(subprocess.check_output([*APPLY, "list", "--json"]))["targets"]


if __name__ == "__main__":
    pairs = []
    for target in targets():
        labels = [pin["label"] for pin in target["pins"]] or [""]
        pairs += [{"target": target["name"], "pin": label} for label in labels]
    print(json.dumps(pairs) if "--json" in sys.argv else "\n".join(" ".join(pair.values()) for pair in pairs))
