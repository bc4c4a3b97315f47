"""`swap` for a.py and `flip` for b.py were two patches, and are one. What users stored under the old name still opens."""

import json

import pytest

HUNK = "@@ * @@\n- $x.old\n+ $x.new\n"


def join(project, former="flip"):
    (project.patches / "demo/twin/flip.patch").unlink()
    project.patch("swap", HUNK, "Scripts: a.py b.py", f"Formerly: b.py: {former}")
    return project


@pytest.fixture
def two(project):
    for name in ("a.py", "b.py"):
        project.write(name, "x.old\nx.stale\n")
    project.patch("swap", HUNK, "Scripts: a.py")
    project.patch("flip", HUNK, "Scripts: b.py", topic="twin")
    project.patch("mine", "@@ b.py @@\n- $x.stale\n+ $x.fresh\n", "Requires: flip", "Optional: yes", topic="own")
    return project


@pytest.mark.parametrize("former", ["flip", "twin/flip"])
def test_a_record_with_the_former_name_opens(two, former):
    stock = two.contents()
    two.ok("apply")
    assert join(two, former).states() == {"swap": "applied"}
    assert json.loads(two.ok("revert", "--only", "swap", "--json").out)["changed"] == ["a.py", "b.py"]
    assert two.contents() == stock


def test_a_users_patch_may_still_require_the_former_name(two):
    before = two.ok("diff", "--only", "mine").out
    assert before.count("+x.new") == 1
    assert join(two).ok("diff", "--only", "mine").out == before
    two.run("diff", "--with", "mine", "--skip", "swap").refused(2, "skip these too: mine")


@pytest.mark.parametrize("option", ["--only", "--skip"])
def test_the_former_name_is_refused_with_the_new_one(two, option):
    join(two).run("diff", option, "flip").refused(2, "'flip' is now called 'swap'")


def test_a_users_own_patch_of_the_former_name_keeps_its_record(two):
    stock = two.contents()
    two.ok("apply")
    two.patch("swap", HUNK, "Scripts: a.py b.py", "Formerly: b.py: flip")
    assert json.loads(two.ok("revert", "--only", "flip", "--json").out)["changed"] == ["b.py"]
    two.ok("revert")
    assert two.contents() == stock


def test_a_header_may_be_about_some_scripts(two):
    two.patch("second", "@@ * @@\n- $x.stale\n+ $x.fresh\n", "Scripts: a.py b.py", "Requires: !a*: swap")
    diff = join(two).ok("diff", "--only", "second").out
    assert [part.count("+x.new") for part in diff.split("--- a/")[1:]] == [0, 1]
