import json
import re

import pytest

from tests.engine.project import ROOT, diffmend, git


@pytest.fixture
def many(project):
    """Forty patches for two scripts each, of which the last is the worst."""
    for name in ("a.py", "b.py", "old/c.py"):
        project.write(name, "".join(f"x.old{n}\n" for n in range(40)))
    for n in range(40):
        severity = "silent" if n == 39 else "guard" if n < 5 else "crash"
        project.patch(
            f"fix{n:02}", f"@@ * @@\n- $x.old{n}\n+ $x.new{n}\n", "Scripts: a.py b.py", f"Severity: {severity}"
        )
    project.patch("other", "@@ z.py @@\n- $x.old\n+ $x.new\n")
    (project.patches / "demo/target.txt").write_text("Subject: s\n\nNext: start {script} in {checkout}")
    return project


def test_a_report_fits_a_screen_with_the_worst_first(many):
    lines = many.ok("apply").out.splitlines()
    assert [line.split()[:3] for line in lines[1:3]] == [["applied", "silent", "fix39"], ["applied", "crash", "fix05"]]
    assert len(lines) <= 30
    assert "  and 30 more applied, 1 more absent; --verbose lists all" in lines
    many.ok("revert")
    whole = many.ok("apply", "--verbose").out
    assert (whole.count("topic/"), "Changed:\n  a.py\n  b.py\n" in whole) == (41, True)


def test_conflicts_come_first_and_fit_a_screen_too(many):
    many.write("b.py", "x.old39\n")
    ran = many.run("apply")
    assert (ran.status, ran.out.splitlines()[1].split()[0]) == (1, "conflict")
    assert len((ran.out + ran.err).splitlines()) <= 30
    assert "and 34 more; `status --verbose` lists all" in ran.err
    assert many.run("status", "--verbose").err.count("conflict:") == 39


def test_the_next_step_is_about_the_users_script(many):
    many.patch("only-b", "@@ b.py @@\n  $x.old0\n+ $x.more\n")
    assert f"Next: start b.py in {many.tree}" in many.ok("--only", "only-b").out
    ran = diffmend(*many.target, "--file", "tree/old/c.py", "--as", "a.py")
    assert "c.py as usual" in ran.out
    assert "absent" not in ran.out


@pytest.mark.parametrize("command", ["apply", "status", "diff", "verify"])
def test_a_script_that_needs_nothing_is_a_success(many, command):
    ran = diffmend(command, *many.target, "--file", "tree/a.py", "--only", "other")
    assert (ran.status, "needs none" in ran.out) == (0, command in ("apply", "status"))


def test_json_keeps_the_patches_of_other_scripts(many):
    ran = diffmend("status", *many.target, "--file", "tree/a.py", "--json")
    assert json.loads(ran.out)["patches"][-1]["state"] == "absent"


@pytest.mark.parametrize("in_repository", [False, True])
def test_git_applies_the_diff_of_a_file_from_the_current_folder(many, tmp_path, monkeypatch, in_repository):
    if in_repository:
        git(tmp_path, "init")
    monkeypatch.chdir(many.tree)
    for path in ("old/c.py", many.tree / "b.py"):
        ran = diffmend("diff", *many.target, "--file", path, "--as", "a.py")
        git(many.tree, "apply", input=ran.out.encode())
        assert (ran.err, "old" in many.read(path)) == ("", False)
    monkeypatch.chdir("old")
    assert f"run it in {many.tree}" in diffmend("diff", *many.target, "--file", "../a.py").err


def test_the_readmes_diff_is_real():
    command, diff = re.findall(
        r"(?s)\$ python apply.py (diff .*?)\n(.*?)```", (ROOT / "README.md").read_text("utf-8")
    )[0]
    assert diffmend(*command.split()).out.replace("\n \n", "\n\n") == diff
