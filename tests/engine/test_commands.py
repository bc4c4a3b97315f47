import json
import os
import shutil
import subprocess
import sys

import pytest

from tests.engine.project import APPLY, ROOT, contents, diffmend, git

ALL = ("alone", "one", "two")


def test_sample_runs_offline_without_git(tmp_path):
    def mean():
        script = tmp_path / "upstream/sample/stats/report.py"
        return subprocess.run([sys.executable, str(script), "2", "", "4"], capture_output=True, text=True)

    done = subprocess.run(
        [*APPLY, "--target", "sample"], env={**os.environ, "PATH": ""}, capture_output=True, text=True
    )
    assert (done.returncode, done.stderr.replace(os.sep, "/")) == (
        0,
        "Created upstream/sample from the bundled project\n",
    )
    assert "python upstream/sample/stats/report.py" in done.stdout.replace(os.sep, "/")
    assert mean().stdout == "mean of 2 rows: 3.0\n"
    assert diffmend("revert", "--target", "sample").status == 0
    assert "ValueError" in mean().stderr


def test_the_engine_imports_only_the_standard_library():
    program = (
        "import pkgutil, sys; sys.path.insert(0, sys.argv[1]); sys.modules['fcntl'] = None; import diffmend\n"
        "for found in pkgutil.walk_packages(diffmend.__path__, 'diffmend.'):\n"
        "    if not found.name.endswith('__main__'): __import__(found.name)\n"
        "print(diffmend.cli.main(['--target', 'sample']), 'diffmend_plugins' in sys.modules)"
    )
    done = subprocess.run([sys.executable, "-I", "-S", "-c", program, str(ROOT)], capture_output=True, text=True)
    assert done.stdout.endswith("0 False\n"), done.stderr


@pytest.mark.parametrize("command", ["status", "diff"])
def test_looking_writes_nothing(project, tmp_path, command):
    project.two_files()
    before = contents(tmp_path)
    project.ok(command)
    assert "temporary copy" in diffmend(command, "--target", "sample").err
    assert contents(tmp_path) == before


def test_status_json(project):
    patches = json.loads(project.two_files().ok("status", "--json").out)["patches"]
    assert [(patch["name"], patch["state"], patch["files"], patch["detail"]) for patch in patches] == [
        ("alone", "pending", ["a.py"], ""),
        ("one", "pending", ["a.py", "extra/c.py"], ""),
        ("two", "pending", ["pkg/b.py"], ""),
    ]


def test_list_names_pins_and_errors():
    assert "cures: KeyError: 'text'" in diffmend("list").out
    (target,) = json.loads(diffmend("list", "--target", "pyramid-flow", "--json").out)["targets"]
    assert target["pins"][0]["commit"].startswith("a012faa")


@pytest.mark.parametrize(
    "content", [b"x.stale\n", b"\xef\xbb\xbfx.stale\r\n\x0c\r\ny", b"# coding: gbk\n'\xd6\xd0'; x.stale"]
)
def test_git_applies_the_diff_to_the_same_bytes(project, tmp_path, content):
    project.patch("fix", "@@ a.py @@\n- $x.stale\n+ $x.fresh\n@@ new extra/c.py @@\n+ C = 1\n")
    project.write("a.py", content)
    copy = shutil.copytree(project.tree, tmp_path / "copy")
    git(copy, "apply", input=project.ok("diff").out.encode("utf-8", "surrogateescape"))
    project.ok("apply")
    assert contents(copy) == project.contents(record=False)
    assert (copy / "a.py").read_bytes() == content.replace(b"stale", b"fresh")
    assert project.ok("diff").out == ""


def test_a_conflict_stops_its_group_alone(project):
    project.two_files().edit("pkg/b.py", "start", "begin")
    before = project.contents()
    project.run("apply", "--strict").refused(1, "two: pkg/b.py:2: expected `$x.start()`, nearest is `x.begin()`")
    assert project.contents() == before

    ran = project.run("apply")
    ran.refused(1, "pkg/b.py:2")
    assert "held back: it requires two" in ran.out
    assert project.states() == {"alone": "applied", "one": "pending", "two": "conflict"}
    assert "y.old" in project.read("a.py")
    assert not (project.tree / "extra").exists()


@pytest.mark.parametrize(
    ("arguments", "chosen"),
    [
        ([], ALL),
        (["--only", "one"], ("one", "two")),
        (["--only", "other"], ("alone",)),
        (["--only", "topic/t*"], ("one", "two")),
        (["--only", "alone,two"], ALL),
        (["--skip", "topic"], ("alone",)),
        (["--with", "extra"], (*ALL, "extra")),
        (["--only", "extra"], ("extra",)),
    ],
)
def test_selection(project, arguments, chosen):
    project.two_files().patch("extra", "@@ a.py @@\n- load($x)\n+ $x.load()\n", "Optional: yes", topic="other")
    assert set(project.states(*arguments)) == set(chosen)


def test_a_required_patch_cannot_be_skipped(project):
    project.two_files().run("apply", "--skip", "two").refused(2, "skip these too: one")


def test_order_does_not_matter(project):
    project.two_files().patch("also", "@@ pkg/b.py @@\n  $x.start()\n+ $x.wait()\n")
    project.ok("apply")
    together = project.contents()
    project.ok("revert")
    for name in ("two", "alone", "also"):
        project.ok("apply", "--only", name)
    assert project.contents() == together
    shutil.rmtree(project.tree / ".diffmend")
    assert set(project.states().values()) == {"applied"}


def test_overlapping_patches_are_a_conflict(project):
    project.two_files().patch("rival", "@@ a.py: last @@\n- return $x.stale\n+ return None\n")
    project.run("apply").refused(1, "a.py:10: the edits of alone and rival overlap")
    assert "x.stale" in project.read("a.py")


def test_sibling_scripts_go_in_one_by_one(project):
    scripts = "Scripts: s1.py s2.py s3.py s4.py"
    project.patch("one", "@@ * @@\n- $x.old\n+ $x.new\n", scripts, "Requires: two")
    project.patch("two", "@@ * @@\n- $x.stale\n+ $x.fresh\n@@ fixed-if * @@\n  $_.good\n", scripts)
    for name, second in (("s1.py", "stale"), ("s2.py", "odd"), ("s3.py", "good")):
        project.write(name, f"a.old\na.{second}\n")
    ran = project.run("apply", "--json")
    ran.refused(1, "s2.py")
    assert [project.read(f"s{n}.py") for n in (1, 2, 3)] == ["a.new\na.fresh\n", "a.old\na.odd\n", "a.new\na.good\n"]
    assert list(json.loads(ran.out)["patches"][1]["file_states"].values()) == [
        "applied",
        "conflict",
        "not-needed",
        "absent",
    ]


def test_requirements_are_settled_script_by_script(project):
    for name in ("s1.py", "s2.py"):
        project.write(name, "a.old\na.stale\n")
    project.patch("one", "@@ * @@\n- $x.old\n+ $x.new\n", "Scripts: s1.py", "Requires: two")
    project.patch("two", "@@ * @@\n- $x.stale\n+ $x.fresh\n", "Scripts: s1.py s2.py", "Requires: one")
    assert json.loads(project.ok("--only", "one", "--json").out)["changed"] == ["s1.py"]
    project.ok("apply")
    project.ok("revert", "--only", "one")
    assert [project.read("s1.py"), project.read("s2.py")] == ["a.old\na.stale\n", "a.old\na.fresh\n"]


def test_a_patch_that_finds_only_some_of_its_files_is_a_conflict(project):
    project.patch("fix", "@@ a.py @@\n- $x.old\n+ $x.new\n@@ b.py @@\n- $x.old\n+ $x.new\n")
    project.write("a.py", "x.old\n")
    project.run("apply").refused(1, "b.py: no such file")
    assert project.read("a.py") == "x.old\n"


def test_a_plugin_function_comes_once_and_needs_no_diffmend(project):
    pull = "@@ imports a.py @@\n+ from diffmend_plugins.text_features import first_text_fea_path\n"
    for name in ("one", "two"):
        project.patch(
            name,
            f"{pull}@@ a.py @@\n- $x.{name}\n+ first_text_fea_path($x)\n".replace("a.py @@\n-", f"a.py: {name} @@\n-"),
        )
    project.write("a.py", "def one(p):\n    return p.one\n\n\ndef two(p):\n    return p.two\n\n\nprint(two('rows'))\n")
    project.write("rows", '{"text_fea": "f.pt"}\n')
    stock = project.contents()
    project.ok("apply")
    assert project.read("a.py").count("def first_text_fea_path(anno_file):") == 1
    project.ok("revert", "--only", "one")
    assert subprocess.check_output([sys.executable, "-I", "-S", "a.py"], cwd=project.tree, text=True) == "f.pt\n"
    project.ok("revert")
    assert project.contents() == stock


def test_a_renamed_copy_is_pointed_out_and_patched_with_file(project):
    project.two_files()
    copy = project.write("pkg/mine.py", project.read("pkg/b.py"))
    ran = project.ok("apply")
    assert f"--file {copy} --as pkg/b.py" in ran.err
    assert "check" not in copy.read_text()

    ran = diffmend(*project.target, "--file", copy)
    assert ran.status == 0
    assert "these fixes go with those of a.py" in ran.err
    assert copy.read_text() == project.read("pkg/b.py")
    assert project.ok("apply").err == ""
    assert diffmend("revert", *project.target, "--file", copy).status == 0
    assert "check" not in copy.read_text()
    assert not (project.tree / "pkg/.diffmend").exists()


def test_a_file_that_is_no_copy_asks_for_as(project):
    path = project.two_files().write("mine.py", "pass\n")
    diffmend(*project.target, "--file", path).refused(2, "name it with --as")
    diffmend(*project.target, "--file", path, "--as", "pkg/d.py").refused(2, "did you mean 'pkg/b.py'")
    diffmend(*project.target, "--file", path, "--as", "pkg/b.py").refused(1, "mine.py:1: expected")
