"""Runs proofs in another interpreter, and reads what came of them. tests/upstream/proofs.py is the other end."""

from __future__ import annotations

import json
import os
import subprocess
from pathlib import Path
from typing import NamedTuple

from diffmend import output
from diffmend.errors import UserError
from diffmend.interpreter import starting
from diffmend.patch import Patch

ORDER_VARIABLE = "DIFFMEND_VERIFY"


class Result(NamedTuple):
    proof: str
    case: str  # its parameters, if it has any
    side: str  # "stock" or "patched"
    outcome: str  # "passed", "failed" or "skipped"; on the stock side, failing as reported passes
    text: str


def proofs_of(patch: Patch) -> list[str]:
    """The patch's proofs by absolute path. They are named from the folder that holds the patches' folder."""
    root = Path(os.path.realpath(patch.path)).parents[3]
    return [f"{root / file}::{name}" for file, _, name in (proof.partition("::") for proof in patch.proofs)]


def run_proofs(
    proofs: list[str], order: dict[str, object], python: str | None, source_tree: Path, scratch: Path
) -> list[Result]:
    python = _with_pytest(python)
    reader, writer = os.pipe()
    path = [str(source_tree), str(source_tree / "plugins"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {
        **os.environ,
        ORDER_VARIABLE: json.dumps({**order, "results": writer}),
        "PYTHONPATH": os.pathsep.join(path),
    }
    environment.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    command = [python, "-m", "pytest", "-c", str(source_tree / "pyproject.toml"), "-p", "no:cacheprovider", "-q"]
    command += ["--tb=short", "--basetemp", str(scratch / "pytest"), *proofs]
    results = []
    with open(scratch / "pytest.log", "w+", errors="replace") as log, open(reader) as lines:
        with subprocess.Popen(command, env=environment, stdout=log, stderr=log, pass_fds=[writer]) as process:
            os.close(writer)
            for line in lines:
                total, *fields = json.loads(line)
                result = Result(*fields)
                results.append(result)
                output.note(f"[{len(results)}/{total}] {result.side:7} {title(result)}")
        if process.returncode not in (0, 1) or not results:
            log.seek(0)
            told = [line.strip() for line in log if line.strip()] or ["no output"]
            errors = [
                line.lstrip("E ") if line.startswith("E  ") else line
                for line in told
                if line.startswith(("E  ", "ERROR:"))
            ]
            advice = "install ci/requirements.txt, or name another interpreter with --python"
            raise UserError(f"pytest could not run the proofs ({(errors or told)[-1]}); {advice}")
    return results


def title(result: Result) -> str:
    return result.proof.rpartition("::")[2] + (f"[{result.case}]" if result.case else "")


def _with_pytest(python: str | None) -> str:
    with starting(python, "verify") as python:
        status = subprocess.run([python, "-c", "import pytest"], capture_output=True).returncode
    if status:
        raise UserError(
            f"verify needs pytest, which {python} lacks; install it, or name another interpreter with --python"
        )
    return python
