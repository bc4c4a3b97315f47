"""Named scripts and groups, and the one selection that scan, apply, status, diff and revert share."""

import json

import pytest

from tests.engine.project import diffmend

NAMES = "Format: 2\nScript: a a.py\nScript: b b.py\nScript: c c.py\nGroup: front a b\nGroup: all front\nGroup: all c\n"
EVERY_DEFAULT = {"swap a.py", "swap b.py", "swap c.py", "clean b.py", "clean c.py"}
SELECTIONS = {
    "": EVERY_DEFAULT,
    "--only front": {"swap a.py", "swap b.py", "clean b.py"},
    "--skip front": {"swap c.py", "clean c.py"},
    "--only tidy": {"clean b.py", "clean c.py"},
    "--only s*p --skip front": {"swap c.py"},
    "--skip guards": EVERY_DEFAULT,
    "--only clean --with extra": {"clean b.py", "clean c.py", "extra a.py"},
}
NEW_WORDS = {"swap": "x.new", "clean": "x.fresh", "extra": "x.more"}


@pytest.fixture
def grouped(project):
    for name in "abc":
        project.write(f"{name}.py", "x.old\nx.stale\nx.less\n")
    project.patch("swap", "@@ * @@\n- $x.old\n+ $x.new\n", "Scripts: all")
    project.patch("clean", "@@ * @@\n- $x.stale\n+ $x.fresh\n", "Scripts: all !a", topic="tidy")
    project.patch("extra", "@@ * @@\n- $x.less\n+ $x.more\n", "Scripts: a", "Optional: yes")
    (project.patches / "demo/target.txt").write_text(NAMES)
    return project


def parts_in(project):
    found = set()
    for file in ("a.py", "b.py", "c.py"):
        found.update(f"{name} {file}" for name, word in NEW_WORDS.items() if word in project.read(file))
    return found


@pytest.mark.parametrize("words", SELECTIONS)
@pytest.mark.parametrize("command", ["apply", "scan --fix"])
def test_a_selection_goes_in(grouped, command, words):
    grouped.ok(*command.split(), *words.split())
    assert parts_in(grouped) == SELECTIONS[words]


@pytest.mark.parametrize("words", SELECTIONS)
def test_a_selection_is_what_scan_status_and_diff_report(grouped, words):
    for command in ("status", "diff"):
        patches = json.loads(grouped.ok(command, "--json", *words.split()).out)["patches"]
        assert {f"{patch['name']} {file}" for patch in patches for file in patch["files"]} == SELECTIONS[words]
    scripts = json.loads(grouped.run("scan", "--json", *words.split()).out)["scripts"]
    assert {f"{each['patch']} {own['origin']}" for own in scripts for each in own["findings"]} == SELECTIONS[words]


@pytest.mark.parametrize("words", SELECTIONS)
def test_a_selection_is_what_revert_takes_out(grouped, words):
    grouped.ok("apply", *["--with", "extra"] if "extra" in words else [])
    before = parts_in(grouped)
    grouped.ok("revert", *words.split())
    assert before - parts_in(grouped) == SELECTIONS[words]


@pytest.mark.parametrize("command", ["scan", "apply", "status", "diff", "revert"])
def test_a_misspelt_word_is_refused_alike(grouped, command):
    grouped.run(command, "--skip", "fronts").refused(
        2, "unknown patch, topic or group 'fronts'; did you mean 'front'?"
    )


def test_a_scan_of_some_patches_says_that_it_is_no_all_clear(grouped):
    grouped.ok("apply", "--only", "clean")
    assert "the faults of other patches were not looked for" in grouped.ok("scan", "--only", "clean").err


def test_a_hunk_picks_its_scripts_by_name(grouped):
    grouped.patch("swap", "@@ front,!a @@\n- $x.old\n+ $x.new\n", "Scripts: all")
    grouped.ok("apply", "--only", "swap")
    assert parts_in(grouped) == {"swap b.py"}


def test_a_misspelt_name_of_a_script_is_no_absent_file(grouped):
    grouped.patch("swap", "@@ * @@\n- $x.old\n+ $x.new\n", "Scripts: fron")
    grouped.run("status").refused(2, "swap.patch:2:", "did you mean 'front'?")


def test_a_users_own_target_file_keeps_the_names_that_our_patches_use(grouped, tmp_path):
    (tmp_path / "own/demo/mine").mkdir(parents=True)
    (tmp_path / "own/demo/target.txt").write_text("Subject: mine\nSign: x.old\nMark: *.py x\n")
    (tmp_path / "own/demo/mine/more.patch").write_text("Subject: s\nScripts: c\n@@ * @@\n- $x.less\n+ $x.more\n")
    assert diffmend("apply", *grouped.arguments, "--patches", tmp_path / "own").status == 0
    assert parts_in(grouped) == {*EVERY_DEFAULT, "extra c.py"}
