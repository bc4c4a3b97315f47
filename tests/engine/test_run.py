import os
import shlex
import shutil
import signal
import subprocess
import sys

import pytest

from tests.engine.project import APPLY, POSIX_ONLY, ROOT, block, contents, diffmend

SWAP = "@@ {} @@\n  $x = 'stock'\n+ # Two lines more, so that every line below moves.\n+ $x = 'patched'\n"


@pytest.fixture
def start(project):
    """Starts `run` with main.py and lib/part.py, whose values the patches change."""
    project.write("lib/part.py", "PART = 'stock'\n\n\ndef fail():\n    raise KeyError(PART)\n")
    for name in ("main.py", "lib/part.py"):
        project.patch(name[-7:-3], SWAP.format(name))

    def start(body, *command, **environment):
        project.write("main.py", "import os, sys\nfrom lib import part\nMAIN = 'stock'\n" + block(body))
        environment = {**os.environ, "PYTHONDONTWRITEBYTECODE": "", **environment}
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(
            [*APPLY, "run", *project.arguments, "--", *(command or ["main.py"])], env=environment, **pipes
        )

    return start


def test_it_looks_like_any_script(project, start):
    show = "print(MAIN, part.PART, __name__, __spec__, __file__, sys.path[0], sys.argv); sys.exit(7)"
    process = start(show, "main.py", "--json", "", "a b", "--", "x.py")
    script = str(project.tree / "main.py")
    assert (
        process.communicate()[0]
        == f"patched patched __main__ None {script} {project.tree} {[script, '--json', '', 'a b', '--', 'x.py']}\n"
    )
    assert process.returncode == 7


def test_no_bytecode_is_used_or_left(project, start):
    project.write("lib/other.py", "")
    subprocess.run([sys.executable, "-m", "compileall", "-q", "lib/part.py"], cwd=project.tree, check=True)
    start("pass").communicate()
    process = start("import lib.other; print(part.PART)")
    before = project.contents()
    assert process.communicate()[0] == "patched\n"
    assert project.contents() == before
    assert len(list(project.tree.rglob("*.pyc"))) == 1


@pytest.mark.parametrize("method", ["spawn", *(["fork", "forkserver"] if os.name == "posix" else [])])
def test_workers_are_patched_too(start, method):
    body = f"""
        import multiprocessing
        def work(_):
            return MAIN, part.PART
        if __name__ == "__main__":
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(pool.map(work, [0]))
        """
    out, err = start(body).communicate()
    assert out == "[('patched', 'patched')]\n", err


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_data_loader_workers(start, method):
    pytest.importorskip("torch")
    body = f"""
        from torch.utils.data import DataLoader
        def collate(_):
            return MAIN + part.PART
        if __name__ == "__main__":
            print(*DataLoader([0], num_workers=1, collate_fn=collate, multiprocessing_context="{method}"))
        """
    out, err = start(body).communicate()
    assert out == "patchedpatched\n", err


def test_a_launcher_and_an_existing_sitecustomize(project, start, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import builtins; builtins.MINE = 'mine'")
    launcher = "import subprocess, sys; sys.exit(subprocess.call([sys.executable, '-u', *sys.argv[1:]]))"
    process = start("print(MAIN, MINE)", sys.executable, "-c", launcher, "main.py", PYTHONPATH=str(tmp_path))
    assert process.communicate()[0] == "patched mine\n"


@pytest.mark.parametrize(
    "body", ["part.fail()", "import threading; threading.Thread(target=lambda: part.fail()).start()"]
)
def test_tracebacks_show_the_patched_lines(project, start, body):
    err = start(body).communicate()[1]
    assert f'main.py", line 6, in {"<lambda>" if "Thread" in body else "<module>"}\n    {body}\n' in err
    assert 'part.py", line 7, in fail\n    raise KeyError(PART)\n' in err
    assert err.endswith("KeyError: 'patched'\n")


@pytest.mark.skipif(os.name == "nt", reason="POSIX signals")
@pytest.mark.parametrize(
    ("number", "status"), [(signal.SIGTERM, -signal.SIGTERM), (signal.SIGINT, -signal.SIGINT), ("SIGUSR1", 9)]
)
def test_signals_reach_the_script(start, number, status):
    body = """
        import signal, time
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGUSR1, lambda *_: sys.exit(9))
        print(flush=True)
        time.sleep(60)
        """
    process = start(body)
    process.stdout.readline()
    process.send_signal(getattr(signal, number) if isinstance(number, str) else number)
    process.communicate()
    assert process.returncode == status


def test_a_conflict_stops_before_the_script(project, start):
    project.write("lib/part.py", "PART = 'mine'\n")
    process = start("print('started')")
    out, err = process.communicate()
    assert (process.returncode, out) == (1, "")
    assert "conflict: part: lib/part.py:1" in err


def test_a_sibling_script_neither_stops_a_run_nor_runs_unpatched(project, start):
    project.patch("both", SWAP.format("*"), "Scripts: one.py two.py")
    project.patch("other", "@@ two.py @@\n- $x.old\n+ $x.new\n")
    project.write("one.py", "X = 'stock'\nprint(X, flush=True)\nimport two\n")
    project.write("two.py", "print('does not fit')\n")
    out, err = start("pass", "one.py").communicate()
    assert out == "patched\n"
    assert "two.py was not patched" in err


def run_outside(*words):
    return subprocess.run([*APPLY, "run", *map(str, words), "2", "", "4"], capture_output=True, text=True)


def test_a_copy_outside_a_checkout_is_patched_and_needs_none(tmp_path):
    shutil.copyfile(ROOT / "patches/sample/project/stats/report.py", "mine.py")
    (tmp_path / "other.py").write_text("print('as it is')")
    before = contents(tmp_path)
    assert run_outside("--target", "sample", "--", "mine.py").stdout == "mean of 2 rows: 3.0\n"
    done = run_outside("--target", "sample", "--", "other.py")
    assert (done.stdout, "gets no fixes" in done.stderr) == ("as it is\n", True)
    assert contents(tmp_path) == before


def test_a_script_outside_gets_the_checkouts_fixes_too(project, start, tmp_path):
    start("print(MAIN, part.PART)").communicate()
    (project.patches / "demo/target.txt").write_text("Path: .")
    shutil.copyfile(project.tree / "main.py", "main.py")
    assert run_outside(*project.arguments, "--", "main.py").stdout == "patched patched\n"
    assert run_outside(*project.target, "--", project.tree / "main.py").stdout == "patched patched\n"
    assert not (tmp_path / "upstream").exists()


def test_wrong_calls(project):
    project.two_files()
    assert "name what to run" in project.run("run").err

    def refused(phrase, *command):
        done = subprocess.run([*APPLY, "run", *project.arguments, *command], capture_output=True, text=True)
        assert (done.returncode, done.stderr.count("\n")) == (2, 1)
        assert phrase in done.stderr

    refused("extra/c.py is new or not Python", "--", "a.py")
    refused("there is no script b.py", "--only", "alone", "--", "b.py")
    refused("cannot start no-such-program", "--only", "alone", "--", "no-such-program", "a.py")
    refused("would ignore the fixes", "--only", "alone", "--", "python", "-I", "a.py")
    refused(
        "not in the environment of --python", "--only", "alone", "--python", sys.executable, "--", "python2.1", "a.py"
    )


@pytest.fixture
def copy(tmp_path):
    """The sample's script, outside any checkout."""
    return shutil.copyfile(ROOT / "patches/sample/project/stats/report.py", tmp_path / "mine.py")


@POSIX_ONLY
@pytest.mark.parametrize("command", ["bash train.sh", "sh train.sh", "./train.sh", "python -m mine 2 '' 4"])
def test_the_script_behind_a_shell_script_or_a_module_is_patched(copy, tmp_path, command):
    lines = """
        #!/bin/sh
        set -e  # don't go on after an error
        export NOTE="one # two" PYTHONPATH="$(pwd)/lib:$PYTHONPATH"
        LAST=4 python mine.py 2 \\
            "" 4 2>&1 | tee /dev/null
        """
    (tmp_path / "train.sh").write_text(block(lines))
    (tmp_path / "train.sh").chmod(0o755)
    before = contents(tmp_path)
    words = ["run", "--target", "sample", "--python", sys.executable, "--", *shlex.split(command)]
    done = subprocess.run([*APPLY, *words], capture_output=True, text=True)
    assert done.stdout.endswith("mean of 2 rows: 3.0\n"), done
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("command", "lines", "phrase"),
    [
        ("bash train.sh", "export PYTHONPATH=.\npython mine.py", "overwrites PYTHONPATH"),
        ("bash train.sh", "PYTHONPATH=. python mine.py", "overwrites PYTHONPATH"),
        ("bash train.sh", "echo $#; unset PYTHONPATH\npython mine.py", "what `unset` does"),
        ("bash train.sh", "source env.sh\npython mine.py", "what `source` does"),
        ("bash train.sh", "cd other && python mine.py", "what `cd` does"),
        ("bash train.sh", "python $NAME.py", "exactly one Python script"),
        ("bash train.sh", "python mine.py\npython other.py", "exactly one Python script"),
        ("bash train.sh", 'python mine.py "$(python other.py)"', "exactly one Python script"),
        ("bash train.sh", "LOSS=`make train`\npython mine.py", "what `make` does"),
        ("bash train.sh", "echo $(" * 11 + ")" * 11, "more than 10 deep"),
        ("bash train.sh", "python -uI mine.py", "would ignore the fixes"),
        ("bash train.sh", "python stats/report.py", "there is no script"),
        ("bash train.sh", "python 'mine.py", "cannot read"),
        ("bash train.sh mine.py", "python $1", "cannot see which Python script"),
        ("nohup bash train.sh mine.py", "python $1", "`bash` may start Python without the fixes"),
        ("bash -c 'python mine.py'", "", "`bash` may start Python without the fixes"),
        ("sbatch train.sh", "python mine.py", "cannot see which Python script"),
        ("make train", "", "cannot see which Python script"),
        ("python -m package.train", "", "cannot see which Python script"),
        ("python -X dev -E mine.py", "", "would ignore the fixes"),
        ("env PYTHONPATH=. python mine.py", "", "would drop the fixes"),
        ("env -i python mine.py", "", "`env` may start"),
        ("srun --export=NONE python mine.py", "", "`--export` may start"),
        ("docker run image python mine.py", "", "`docker` may start"),
        ("torchrun mien.py", "", "there is no script mien.py"),
    ],
)
def test_a_command_that_may_run_the_stock_script_is_refused(copy, tmp_path, monkeypatch, command, lines, phrase):
    monkeypatch.setattr("diffmend.cli.run.launch", lambda words, *_: pytest.fail(f"{words} was started"))
    (tmp_path / "train.sh").write_text(lines)
    before = contents(tmp_path)
    diffmend("run", "--target", "sample", "--", *shlex.split(command)).refused(2, phrase)
    assert contents(tmp_path) == before


def test_a_renamed_copy_in_a_fork_is_patched_with_the_forks_modules(project, start, tmp_path):
    start("print(MAIN, part.PART)").communicate()
    (project.patches / "demo/target.txt").write_text("Mark: main.py MAIN\nMark: lib/part.py KeyError")
    copy = shutil.copyfile(project.tree / "main.py", project.tree / "mine.py")
    assert run_outside(*project.arguments, "--", copy).stdout == "patched patched\n"
    assert run_outside(*project.target, "--", copy).stdout == "patched patched\n"
    assert not (tmp_path / "upstream").exists()

    other = shutil.copytree(project.tree, tmp_path / "other")
    done = run_outside(*project.target, "--checkout", other, "--", copy)
    assert (done.returncode, done.stdout, "would import the modules beside it" in done.stderr) == (2, "", True)
