"""`swap` for a.py and `twin/flip` for b.py were two patches, and are one."""

import json

import pytest

HUNK = "@@ * @@\n- $x.old\n+ $x.new\n"


def join(project):
    (project.patches / "demo/twin/flip.patch").unlink()
    project.patch("swap", HUNK, "Scripts: a.py b.py", "Formerly: b.py: twin/flip")
    return project


@pytest.fixture
def two(project):
    for name in ("a.py", "b.py"):
        project.write(name, "x.old\nx.stale\n")
    project.patch("swap", HUNK, "Scripts: a.py")
    project.patch("flip", HUNK, "Scripts: b.py", topic="twin")
    project.patch("mine", "@@ b.py @@\n- $x.stale\n+ $x.fresh\n", "Requires: flip", "Optional: yes", topic="own")
    return project


@pytest.mark.parametrize(
    "words",
    ["--only flip", "--only twin", "--only twin/flip", "--only fl*", "--only topic", "--skip flip", "--skip twin", "--skip topic", "--only mine", "--with mine --skip swap"],
)  # fmt: skip
def test_a_selection_means_what_it_meant(two, words):
    before = two.ok("diff", *words.split()).out
    assert before.count("+x.new") == 1
    assert join(two).ok("diff", *words.split()).out == before


def test_todays_name_means_both(two):
    assert join(two).ok("diff", "--only", "swap").out.count("+x.new") == 2
    two.run("diff", "--with", "mine", "--skip", "flip").refused(2, "skip these too: mine")


def test_a_record_with_the_former_name_opens(two):
    stock = two.contents()
    two.ok("apply")
    assert join(two).states() == {"swap": "applied"}
    assert json.loads(two.ok("revert", "--only", "flip", "--json").out)["changed"] == ["b.py"]
    two.ok("revert")
    assert two.contents() == stock


@pytest.mark.parametrize(("name", "script"), [("swap", "a.py"), ("flip", "b.py")])
def test_a_users_version_of_one_half_replaces_that_half(two, tmp_path, name, script):
    join(two).ok("apply")
    (tmp_path / "own/demo/any").mkdir(parents=True)
    (tmp_path / f"own/demo/any/{name}.patch").write_text(f"Subject: s\n@@ {script} @@\n- $x.old\n+ $x.own\n")
    two.arguments += ["--patches", tmp_path / "own"]
    two.ok("--with", "mine")
    assert {each: two.read(each)[:5] for each in ("a.py", "b.py")} == {
        "a.py": "x.new",
        "b.py": "x.new",
        script: "x.own",
    }


def test_a_header_may_be_about_some_scripts(two):
    two.patch("second", "@@ * @@\n- $x.stale\n+ $x.fresh\n", "Scripts: a.py b.py", "Requires: !a*: swap")
    diff = join(two).ok("diff", "--only", "second").out
    assert [part.count("+x.new") for part in diff.split("--- a/")[1:]] == [0, 1]
