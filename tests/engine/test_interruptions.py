"""Fails each call that changes the disk, in turn: by a full disk, by Ctrl-C, and by the death of the process."""

import errno
import os
import shutil
import subprocess
from itertools import count

import pytest

from tests.engine.project import APPLY, contents, diffmend
from tests.upstream.matrix import thorough

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
CALLS = ("open", "write", "fsync", "replace", "rename", "unlink", "mkdir", "rmdir", "chmod")
FINISHED, KILLED, BROKE = 100, 101, 102


def run_failing(arguments, failing_call, how):
    """The command's exit status, or FINISHED if it makes fewer calls than that."""
    process = os.fork()
    if process:
        return os.WEXITSTATUS(os.waitpid(process, 0)[1])
    calls = count(1)

    def failing(name, real):
        def call(*args, **kwargs):
            number = next(calls)
            if how == "full" and number >= failing_call and name in ("write", "mkdir", "fsync"):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            if number != failing_call or how == "full":
                return real(*args, **kwargs)
            if name == "write":
                real(args[0], args[1][: len(args[1]) // 2])
            if how == "killed":
                os._exit(KILLED)
            raise KeyboardInterrupt if how == "ctrl-c" else OSError(errno.EIO, os.strerror(errno.EIO))

        return call

    status = BROKE
    try:
        for name in CALLS:
            setattr(os, name, failing(name, getattr(os, name)))
        ran = diffmend(*arguments)
        status = FINISHED if next(calls) <= failing_call else ran.status
    finally:
        os._exit(status)


@pytest.mark.parametrize("how", ["killed", "full", *thorough("error", "ctrl-c")])
@pytest.mark.parametrize("command", ["apply", "revert"])
def test_no_file_is_damaged_and_the_next_command_recovers(project, tmp_path, command, how):
    stock = project.two_files().contents()
    project.ok("apply")
    patched = project.contents()
    if command == "apply":
        project.ok("revert")
    start = shutil.copytree(project.tree, tmp_path / "start")
    goal = patched if command == "apply" else stock
    settled = [
        {name: value for name, value in state.items() if value and ".diffmend" not in name}
        for state in (stock, patched)
    ]

    for failing_call in count(1):
        shutil.rmtree(project.tree)
        shutil.copytree(start, project.tree)
        status = run_failing([command, *project.arguments], failing_call, how)
        if status == FINISHED:
            break
        assert status in (0, 2, 130, KILLED)
        left = project.contents()
        for name in ("a.py", "pkg/b.py", "extra/c.py"):
            assert left.get(name) in (stock.get(name), patched[name])
        project.ok("status")
        assert {name: value for name, value in project.contents(record=False).items() if value} in settled
        project.ok(command)
        assert {"extra": None, **project.contents()} == {"extra": None, **goal}  # a failed rmdir is let pass
    assert failing_call > 20


def test_an_edit_made_after_the_crash_is_not_overwritten(project, tmp_path):
    start = shutil.copytree(project.two_files().tree, tmp_path / "start")
    for failing_call in count(1):
        shutil.rmtree(project.tree)
        shutil.copytree(start, project.tree)
        if run_failing(["apply", *project.arguments], failing_call, "killed") == FINISHED:
            break
        project.edit("pkg/b.py", "def second", "# mine\ndef second")
        project.ok("apply")
        assert project.read("pkg/b.py") == "# mine\ndef second(x):\n    x.start()\n    x.check(1)\n    return x\n"
        project.ok("revert")
        assert project.read("pkg/b.py") == "# mine\ndef second(x):\n    x.start()\n    return x\n"


def test_a_checkout_is_whole_or_absent(tmp_path):
    assert diffmend("--target", "sample", "--checkout", "whole").status == 0
    for failing_call in count(1):
        shutil.rmtree(tmp_path / "upstream", ignore_errors=True)
        if run_failing(["--target", "sample"], failing_call, "killed") == FINISHED:
            break
        assert diffmend("--target", "sample").status == 0
        assert contents(tmp_path / "upstream/sample") == contents(tmp_path / "whole")


def test_commands_that_run_at_once_take_turns(project):
    stock = project.two_files().contents()
    commands = ["apply", "revert", "apply", "revert", "apply", "apply"]
    runs = [subprocess.Popen([*APPLY, command, *project.arguments], stdout=subprocess.DEVNULL) for command in commands]
    assert [run.wait() for run in runs] == [0] * len(runs)
    assert len(set(project.states().values())) == 1
    project.ok("revert")
    assert project.contents() == stock
