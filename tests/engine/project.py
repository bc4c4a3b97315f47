"""A made-up target and checkout, driven through the command line."""

import io
import json
import os
import subprocess
import sys
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from textwrap import dedent
from typing import NamedTuple

import pytest

from diffmend.cli import main

ROOT = Path(__file__).resolve().parents[2]
APPLY = [sys.executable, str(ROOT / "apply.py")]

POSIX_ONLY = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes or links")


class Ran(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, status, *phrases):
        """One line on stderr, apart from progress, that has all the phrases."""
        lines = [line for line in self.err.splitlines() if not line.startswith("Fetching")]
        assert (self.status, len(lines)) == (status, 1), self
        for phrase in phrases:
            assert phrase in lines[0]


def diffmend(*arguments):
    streams = [io.TextIOWrapper(io.BytesIO(), encoding="utf-8", newline="") for _ in range(2)]
    with redirect_stdout(streams[0]), redirect_stderr(streams[1]):
        status = main([str(argument) for argument in arguments])
    return Ran(status, *(stream.buffer.getvalue().decode("utf-8", "surrogateescape") for stream in streams))


def git(folder, *arguments, **options):
    identity = ["-c", "user.name=Test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    done = subprocess.run(
        ["git", "-C", str(folder), *identity, *arguments], check=True, capture_output=True, **options
    )
    return done.stdout.decode().strip()


def contents(folder, record=True):
    """Every file's bytes and mode, and every folder."""
    paths = {path.relative_to(folder): path for path in folder.rglob("*")}
    left_out = {".git"} if record else {".git", ".diffmend"}
    return {
        name.as_posix(): (path.read_bytes(), path.stat().st_mode) if path.is_file() else None
        for name, path in paths.items()
        if not left_out.intersection(name.parts)
    }


def block(text):
    return dedent(text).lstrip("\n")


class Project:
    def __init__(self, folder):
        self.patches = folder / "patches"
        self.tree = folder / "tree"
        self.tree.mkdir(parents=True)
        self.target = ["--target", "demo", "--patches", str(self.patches)]
        self.arguments = [*self.target, "--checkout", str(self.tree)]

    def patch(self, name, hunks, *headers, topic="topic"):
        path = self.patches / "demo" / topic / f"{name}.patch"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes("\n".join([f"Subject: {name}", *headers, "", block(hunks)]).encode())
        return path

    def write(self, name, content):
        path = self.tree / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else block(content).encode())
        return path

    def read(self, name):
        return (self.tree / name).read_bytes().decode()

    def edit(self, name, old, new):
        assert old in self.read(name)
        self.write(name, self.read(name).replace(old, new, 1).encode())

    def run(self, *arguments):
        return diffmend(*arguments, *(self.target if "list" in arguments[:1] else self.arguments))

    def ok(self, *arguments):
        ran = self.run(*arguments)
        assert ran.status == 0, ran
        return ran

    def states(self, *arguments):
        ran = self.run("status", "--json", *arguments)
        return {patch["name"]: patch["state"] for patch in json.loads(ran.out)["patches"]}

    def contents(self, record=True):
        return contents(self.tree, record)

    def two_files(self):
        """Two patches that require each other, one of which also adds a file, and one that stands alone."""
        self.write(
            "a.py",
            "import os\n\n\ndef first(x):\n    y = load(x)\n    return y.old\n\n\ndef last(x):\n    return x.stale\n",
        )
        self.write("pkg/b.py", "def second(x):\n    x.start()\n    return x\n").chmod(0o755)
        self.patch("one", "@@ a.py: first @@\n- $y.old\n+ $y.new\n@@ new extra/c.py @@\n+ C = 1\n", "Requires: two")
        self.patch("two", "@@ pkg/b.py @@\n  $x.start()\n+ $x.check(1)\n", "Requires: one")
        self.patch("alone", "@@ a.py @@\n- $x.stale\n+ $x.fresh\n", topic="other")
        return self
