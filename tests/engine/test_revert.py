import shutil
from pathlib import Path

import pytest

from tests.engine.project import git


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
