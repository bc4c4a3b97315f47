"""Help, the options that each command takes, secrets, and the commands that a target declares."""

import json
import os
import re
import shlex
import subprocess

import pytest

from diffmend.cli.commands import COMMANDS
from diffmend.system.secrets import secrets_in
from tests.engine.project import APPLY, ROOT, diffmend


def started(*arguments):
    return subprocess.run([*APPLY, *map(str, arguments)], capture_output=True, text=True)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_has_its_own_help(command):
    done = started(command, "--help")
    options, example = done.stdout.split("example:")
    assert (done.returncode, f"apply.py {command} " in example) == (0, True)
    owners = {"--branch": ["pr"], "--scenario": ["audit"], "--verbose": ["apply", "status", "revert"]}
    assert {flag for flag in owners if flag in options} == {flag for flag in owners if command in owners[flag]}


def test_the_plain_help_names_every_command_under_its_purpose():
    text = started("--help").stdout
    assert re.findall(r"(?m)^  ([a-z]+)  +\w", text) == list(COMMANDS)
    first_commands = re.findall(r"(?m)^(for [a-z ]+):\n  (\w+)", text)
    assert first_commands == [("for your runs", "scan"), ("for a checkout", "apply"), ("for maintainers", "verify")]


@pytest.mark.parametrize(
    ("command", "option", "owner"),
    [
        ("apply", "--python none", "verify"),
        ("apply", "--split", "pr"),
        ("list", "--checkout here", "apply"),
        ("status", "--strict", "diff"),
        ("diff", "--verbose", "status"),
        ("revert", "--pin=report", "status"),
        ("run", "--json", "list"),
        ("audit", "--strict", "apply"),
        ("verify", "--strict", "pr"),
        ("pr", "--file a.py", "revert"),
        ("scan", "--ref main", "apply"),
    ],
)
def test_an_option_that_a_command_does_not_use_is_refused(project, command, option, owner):
    before, flag = project.two_files().contents(), re.split("[ =]", option)[0]
    ran = diffmend(command, *option.split(), *project.target)
    ran.refused(2, f"{flag} can only go with", owner, f"not with {command}")
    assert project.contents() == before


@pytest.mark.parametrize("command", ["apply", "status", "diff", "verify"])
@pytest.mark.parametrize("option", ["--ref main", "--source elsewhere"])
def test_a_checkout_that_is_not_the_commit_asked_for_is_refused(project, command, option):
    before = project.two_files().contents()
    project.run(command, *option.split()).refused(2, "is at another commit", f"leave out {option.split()[0]}")
    assert project.contents() == before


def test_a_selection_needs_its_target():
    diffmend("list", "--only", "mean").refused(2, "name it with --target")


def test_a_verbose_revert_lists_every_file(project):
    project.two_files().ok("apply")
    assert project.ok("revert", "--verbose").out.endswith("Changed:\n  a.py\n  extra/c.py\n  pkg/b.py\n")


@pytest.mark.parametrize(
    "line",
    [
        "scan -- python mine.py --hub=SECRET",
        "scan -- python mine.py --api=SECRET",
        "scan -- python mine.py --push_to_hub=SECRET",
        "scan -- 'python mine.py --hub=SECRET'",
        "check --target diffusers -- python mine.py --hub=SECRET",
        "check --target diffusers -- python mine.py --hub SECRET",
        "--hub_token SECRET --target sample",
        "--anything SECRET",
        "status --target sample --hub-token=SECRET",
        "status --target sample '--hub_token SECRET'",
        "status --target sample HF_TOKEN=SECRET",
        "status --target sample --json=SECRET",
        "run --target sample -- 'python mine.py --hub_token SECRET'",
        "run --target sample -- 'WANDB_API_KEY=SECRET python mine.py'",
        "run --target sample -- 'python --hub-t SECRET mine.py'",
        "status --target sample https://me:SECRET@/",
    ],
)
def test_no_error_shows_a_secret(tmp_path, line):
    flags = ["'--hub_token'", "'--hub_model_id'", "'--api_a'", "'--api_b'", "'--push_to_hub', action='store_true'"]
    script = (ROOT / "patches/sample/project/stats/report.py").read_text()
    (tmp_path / "mine.py").write_text(script + "".join(f"parser.add_argument({flag})\n" for flag in flags))
    words = shlex.split(line.replace("scan", "scan --as stats/report.py"))
    ran = diffmend(*words)
    assert (ran.status, "SECRET" in ran.out + ran.err) == (2, False), ran


def test_the_words_of_a_run_are_no_secrets():
    words = "--placeholder_token cat --initializer_token toy --caption_key text --hub_model_id mine --hub_t abc"
    assert secrets_in([*words.split(), "--source", "https://me:xyz@host/a"]) == {"abc", "me:xyz"}


@pytest.mark.parametrize(
    "words", ["--json --checkout diff --target sample", "--checkout=status --target=sample --json"]
)
def test_without_a_command_it_applies_even_if_a_value_reads_like_one(words):
    assert json.loads(diffmend(*words.split()).out)["changed"] == ["stats/report.py"]


@pytest.mark.parametrize("command", ["status", "diff", "revert"])
def test_a_command_after_the_options_is_refused_and_nothing_is_applied(project, command):
    before = project.two_files().contents()
    diffmend(*project.arguments, command).refused(2, "the command comes first", f"{command} --target")
    assert project.contents() == before


def test_a_pins_file_that_is_not_there_is_refused_by_scan_too():
    diffmend("scan", "--pins", "nowhere").refused(2, "cannot read nowhere")


@pytest.mark.parametrize("command", ["check", "export", "selftest"])
def test_a_target_declares_its_tools(project, tmp_path, monkeypatch, command):
    (tmp_path / "tool.py").write_text("import sys; print(sys.argv); sys.exit(1)")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    project.two_files()
    diffmend(command, *project.target).refused(2, "name a target that has a", f" {command} with --target")
    (project.patches / "demo/target.txt").write_text(f"{command}: tool")
    done = started(command, "vae", "--out", "a b", *project.target, "--json", "--", "--target", "x")
    given = [f"diffmend {command} --target demo", "vae", "--out", "a b", "--json", "--target", "x"]
    assert (done.returncode, done.stdout) == (1, f"{given}\n")
    assert started(command, *project.target, "--help").stdout.endswith("'--help']\n")

    (tmp_path / "tool.py").write_text("import absent_library")
    done = started(command, *project.target)
    assert (done.returncode, done.stderr.count("\n"), "lacks absent_library" in done.stderr) == (2, 1, True)
