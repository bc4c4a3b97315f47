import json
import shutil
from pathlib import Path

import pytest

from tests.engine.project import diffmend, git


@pytest.fixture
def patched(project):
    project.two_files().ok("apply")
    return project


def test_edits_made_before_and_after_stay(project):
    project.two_files().edit("pkg/b.py", "    x.start()\n", "    x.start()  # before\n")
    project.ok("apply")
    project.edit("pkg/b.py", "    x.check(1)\n", "    above()\n    x.check(1)\n    below()\n")
    edited = project.contents()
    project.ok("apply")
    assert project.contents() == edited
    project.ok("revert")
    assert (
        project.read("pkg/b.py") == "def second(x):\n    x.start()  # before\n    above()\n    below()\n    return x\n"
    )


def test_line_ends_converted_afterwards(patched):
    patched.write("a.py", patched.read("a.py").replace("\n", "\r\n").encode())
    expected = patched.read("a.py").replace(".new", ".old").replace(".fresh", ".stale")
    patched.ok("revert")
    assert patched.read("a.py") == expected


def test_edited_lines_are_neither_reverted_nor_patched_again(patched):
    patched.edit("pkg/b.py", "check(1)", "check(2)")
    before = patched.contents()
    patched.run("revert").refused(1, "pkg/b.py:3: the lines of two were edited")
    patched.run("apply").refused(1, "pkg/b.py:3: the lines of this fix were edited")
    assert patched.contents() == before
    patched.ok("revert", "--skip", "two")
    assert patched.states() == {"alone": "pending", "one": "applied", "two": "conflict"}


def test_reformatted_lines_still_count_as_applied(patched):
    patched.edit("pkg/b.py", "check(1)", "check(\n        1,\n    )")
    assert set(patched.states().values()) == {"applied"}


def test_a_file_restored_by_other_means_is_patched_again(patched):
    patched.edit("pkg/b.py", "    x.check(1)\n", "")
    patched.edit("pkg/b.py", "def second", "import re\n\n\ndef second")
    assert patched.states()["two"] == "pending"
    patched.ok("apply")
    assert patched.read("pkg/b.py").count("x.check(1)") == 1


def test_a_partial_revert_takes_dependants_along(patched):
    patched.ok("revert", "--only", "two")
    assert patched.states() == {"alone": "applied", "one": "pending", "two": "pending"}


def test_lines_added_to_a_new_file_stay(patched):
    patched.write("extra/c.py", "C = 1\nMINE = 2\n")
    patched.ok("revert")
    assert patched.read("extra/c.py") == "MINE = 2\n"


def test_edits_that_build_on_a_fix_stop_the_revert(project):
    project.patch("fix", "@@ a.py @@\n  $x.start()\n+ if $x.slow:\n+     $x.wait()\n")
    project.write("a.py", "x.start()\n")
    project.ok("apply")
    project.edit("a.py", "x.wait()\n", "x.wait()\n    x.mine()\n")
    project.run("revert").refused(1, "your edits build on the fix")


def test_an_upgraded_patch_replaces_its_old_version(patched):
    patched.edit("a.py", "import os", "import sys")
    patched.patch("one", "@@ a.py: first @@\n- $y.old\n+ $y.newer\n", "Requires: two")
    assert patched.states()["one"] == "pending"
    patched.ok("apply")
    assert "y.newer" in patched.read("a.py")
    assert not (patched.tree / "extra").exists()
    patched.ok("revert")
    assert patched.read("a.py").startswith("import sys\n\n\ndef first(x):\n    y = load(x)\n    return y.old\n")


def test_a_patch_that_is_no_longer_known_stays_until_reverted(patched):
    (patched.patches / "demo/other/alone.patch").unlink()
    patched.patch("later", "@@ a.py @@\n- load($x)\n+ $x.load()\n")
    patched.ok("apply")
    assert "x.fresh" in patched.read("a.py")
    assert "revert --only alone" in patched.ok("status").err
    patched.ok("revert", "--only", "alone")
    assert "x.stale" in patched.read("a.py")
    assert "x.load()" in patched.read("a.py")


def test_a_clone_of_a_patched_fork(patched, tmp_path):
    for command in (["init"], ["add", "."], ["commit", "-m", "Patch"]):
        git(patched.tree, *command)
    fork = patched.tree.rename(tmp_path / "fork")
    git(tmp_path, "clone", str(fork), str(patched.tree))
    before = patched.contents()
    assert not (patched.tree / ".diffmend").exists()
    assert set(patched.states().values()) == {"applied"}
    patched.ok("apply")
    patched.run("revert").refused(1, "there is no record")
    assert patched.contents() == before


def test_a_record_of_format_1_opens(project):
    """The stored record must never be regenerated: it stands for the checkouts that users have."""
    project.two_files()
    stock = project.contents()
    project.ok("apply")
    shutil.copyfile(Path(__file__).with_name("record-format-1.json"), project.tree / ".diffmend/record.json")
    assert set(project.states().values()) == {"applied"}
    project.ok("revert")
    assert project.contents() == stock


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        ('{"format": 2}', "upgrade diffmend"),
        ("{", "is damaged"),
        ('{"format": 1, "files": {"a.py": {}}}', "is damaged"),
    ],
)
def test_a_record_that_cannot_be_read(patched, content, phrase):
    patched.write(".diffmend/record.json", content)
    before = patched.contents()
    patched.run("revert").refused(2, phrase)
    assert patched.contents() == before


def test_a_changed_word_in_the_record_is_not_written_into_the_script(patched):
    patched.edit(".diffmend/record.json", "x.stale", "x.wrong")
    before = patched.contents()
    patched.run("revert").refused(2, "is damaged")
    assert patched.contents() == before


@pytest.mark.parametrize(
    ("mine", "word"),
    [
        ("first_text_fea_path(1)", "first_text_fea_path"),
        ("json.dumps(1)", "json"),
        ("y.table", "table"),
        ("rows", "rows"),
    ],
)
def test_what_the_user_has_come_to_use_is_not_taken_out(project, mine, word):
    hunks = "@@ imports a.py @@\n+ from diffmend_plugins.text_features import first_text_fea_path\n"
    project.patch(
        "fix", hunks + "@@ a.py @@\n  $x.start()\n+ rows = $x.table = first_text_fea_path($x)\n+ $x.use(rows)\n"
    )
    project.write("a.py", "def f(x):\n    x.start()\n    return x\n")
    project.ok("apply")
    project.edit("a.py", "    return x", f"    keep({mine})\n    return x")
    before, line = project.contents(), project.read("a.py").split("\n").index(f"    keep({mine})") + 1
    project.run("revert").refused(1, f"a.py:{line}: `keep({mine})` uses `{word}`", "--skip fix")
    assert project.contents() == before
    project.patch("fix", "@@ a.py @@\n  $x.start()\n+ $x.use()\n")
    project.run("apply").refused(1, f"a.py:{line}: `keep({mine})` uses `{word}`")


def test_a_name_that_the_file_lacked_may_go_again(project):
    project.patch("fix", "@@ imports a.py @@\n+ import os\n")
    project.write("a.py", "import sys\nos.getcwd()\n")
    project.ok("apply")
    project.ok("revert")
    assert project.read("a.py") == "import sys\nos.getcwd()\n"


def test_stashed_fixes_stay_in_the_record(project):
    project.two_files()
    for command in (["init"], ["add", "."], ["commit", "-m", "Stock"]):
        git(project.tree, *command)
    stock = project.contents()
    project.ok("apply")
    git(project.tree, "stash", "--include-untracked")
    assert "their record stays" in project.ok("revert").err
    for command in ("apply", "revert"):
        project.ok(command, "--only", "alone")
    git(project.tree, "stash", "pop")
    project.ok("revert", "--skip", "alone")
    project.edit("a.py", "fresh", "stale")
    assert project.contents() == stock


@pytest.mark.parametrize("between", [["revert", "--skip", "alone"], ["apply", "--only", "later"]])
def test_an_edited_fix_stays_in_the_record_while_its_file_is_rewritten(project, between):
    stock = project.two_files().contents()
    project.ok("apply")
    project.patch("later", "@@ a.py @@\n- load($x)\n+ $x.load()\n")
    project.edit("a.py", "x.fresh", "x.fresh  # mine")
    project.ok(*between)
    project.edit("a.py", "  # mine", "")
    project.ok("revert")
    assert project.contents() == stock


def test_another_version_of_the_file_is_patched_as_if_it_were_fresh(project):
    project.patch("fix", "@@ a.py @@\n  $x.start(...)\n+ $x.check()\n")
    versions = ["".join(f"{name}{n} = {n}\n" for n in range(30)) + f"x.start({name})\nend({name})\n" for name in "ab"]
    for text in versions:
        project.write("a.py", text)
        project.ok("apply")
    project.ok("revert")
    assert project.contents().keys() == {"a.py"}
    assert project.read("a.py") == versions[1]


@pytest.mark.parametrize("options", [[], ["--as", "a.py"]])
def test_a_script_that_was_saved_over_a_patched_one_is_recognised_anew(project, options):
    copy = project.two_files().write("mine.py", project.read("pkg/b.py"))
    assert diffmend(*project.target, "--file", copy).status == 0
    project.write("mine.py", project.read("a.py"))
    ran = diffmend(*project.target, "--file", copy, "--only", "alone", *options)
    assert (ran.status, "taken for a.py" in ran.out, "x.fresh" in project.read("mine.py")) == (0, True, True)


def test_one_file_of_a_checkout_is_reverted_unless_others_need_it(patched):
    def revert(*options):
        return diffmend("revert", *patched.target, "--file", patched.tree / "pkg/b.py", *options)

    revert().refused(1, "the record is in", "need two", f"--checkout {patched.tree}")
    patched.patch("own", "@@ pkg/b.py @@\n- return $x\n+ return [$x]\n")
    assert diffmend(*patched.target, "--file", patched.tree / "pkg/b.py").status == 0
    assert not (patched.tree / "pkg/.diffmend").exists()
    assert revert("--only", "own").status == 0
    assert patched.states() == {"alone": "applied", "one": "applied", "two": "applied", "own": "pending"}


def test_a_record_beside_a_file_is_pointed_out(project):
    diffmend(*project.two_files().target, "--file", project.tree / "pkg/b.py")
    project.run("revert").refused(1, f"revert with --file {project.tree / 'pkg/b.py'}")


def test_one_more_script_in_a_patch_disturbs_no_other(project):
    for name in ("s1.py", "s2.py"):
        project.write(name, "def f(x):\n    x.start()\n    x.old\n")
    hunk = "@@ s1.py: f @@\n  $x.start()\n- $x.old\n+ $x.new\n"
    project.patch("fix", hunk, "Scripts: s1.py")
    project.ok("apply")
    project.edit("s1.py", "start", "begin")
    project.patch("fix", hunk + "@@ s2.py @@\n- $x.old\n+ $x.other\n", "Scripts: s1.py s2.py")
    assert json.loads(project.ok("apply", "--json").out)["changed"] == ["s2.py"]


@pytest.mark.parametrize("name", ["a.py", "b.py"])
def test_a_change_that_the_owner_had_made_stays(project, name):
    """It may require a fix that the owner lacked, in the same file or in another."""
    project.patch("base", "@@ a.py @@\n- $x.old\n+ $x.new\n")
    project.patch("own", f"@@ {name} @@\n- $x.stale\n+ $x.fresh\n", "Requires: base")
    project.write("a.py", "x.old\n")
    project.write(name, "x.old\nx.fresh\n")
    before = project.contents()
    project.ok("apply")
    assert "had the change of own before" in project.ok("revert").err
    assert project.contents() == before


def test_a_fix_that_was_typed_in_later_keeps_what_it_requires(project):
    project.patch("base", "@@ a.py @@\n- $x.old\n+ $x.new\n")
    project.patch("own", "@@ a.py @@\n- $x.stale\n+ $x.fresh\n", "Requires: base")
    project.write("a.py", "x.old\nx.stale\n")
    project.ok("apply", "--only", "base")
    project.edit("a.py", "stale", "fresh")
    project.run("revert").refused(1, "cannot revert own")
