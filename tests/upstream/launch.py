"""Starts upstream's scripts through `run`, cold, under the real launchers."""

import os
import socket
import subprocess
import sys

from diffmend_plugins.harness.forkserver import ENVIRONMENT
from tests.engine.project import APPLY, ROOT, contents
from tests.upstream.sources import derive


def torchrun(ranks):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return [
            "torchrun",
            f"--nproc_per_node={ranks}",
            "--master_addr=127.0.0.1",
            f"--master_port={probe.getsockname()[1]}",
        ]


def run_on_read_only_stock(trees, folder, command):
    """Root ignores write bits, so this also checks that the tree is as it was."""
    derive(trees.stock, [], folder)
    folders = [folder, *(path for path in folder.rglob("*") if path.is_dir())]
    for path in folders:
        path.chmod(0o555)
    try:
        before = contents(folder)
        environment = {**os.environ, **ENVIRONMENT, "PYTHONPATH": str(ROOT / "plugins"), "PYTHONDONTWRITEBYTECODE": ""}
        environment["HF_HOME"] = str(folder.parent / "hub")
        arguments = [
            "run",
            "--target",
            trees.target.name,
            "--checkout",
            folder,
            "--python",
            sys.executable,
            "--",
            *command,
        ]
        done = subprocess.run(
            [*APPLY, *map(str, arguments)], cwd=folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr[-3000:]
        assert contents(folder) == before
    finally:
        for path in folders:
            path.chmod(0o755)
