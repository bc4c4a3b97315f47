import json
import os

import pytest

from diffmend.workspace.tree import SIZE_LIMIT
from tests.engine.project import POSIX_ONLY, diffmend

HUNK = "@@ a.py @@\n- $x.old\n+ $x.new\n"
PIN = f"demo one https://example.invalid/demo {'a' * 40} {'b' * 40}"


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["--target", "pyramidflow"], "did you mean 'pyramid-flow'?"),
        ([], "name a target with --target"),
        (["aply", "--target", "sample"], "did you mean 'apply'?"),
        (["--target", "sample", "--only", "skip-blank"], "did you mean 'skip-blank-rows'?"),
        (["--target", "pyramid-flow", "--pin", "reprot"], "did you mean 'report'?"),
        (["--target", "sample", "--checkout", ""], "the path is empty"),
        (["--target", "sample", "--file", "nothing.py"], "not there"),
        (["--target", "sample", "--as", "x.py"], "--file"),
        (["--target", "sample", "--frobnicate"], "--help"),
        (["--target", "sample", "--patches", "nowhere"], "holds no patch"),
        (["revert", "--target", "sample"], "there is no checkout"),
    ],
)
def test_a_wrong_call(tmp_path, arguments, phrase):
    diffmend(*arguments).refused(2, phrase)
    assert not list(tmp_path.iterdir())


def test_the_wrong_repository(project):
    project.write("README", "Something else\n")
    diffmend("--target", "pyramid-flow", "--checkout", project.tree).refused(2, "is it the right repository")
    assert list(project.contents()) == ["README"]


@pytest.mark.parametrize("name", ["", "pkg", "pkg/b.py"])
@POSIX_ONLY
def test_a_read_only_tree(project, name):
    path = project.two_files().tree / name
    path.chmod(0o555)
    before = project.contents()
    project.run("apply").refused(2, f"{path} is read-only")
    assert project.contents() == before
    project.ok("status")
    path.chmod(0o755)


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"def second(x):\n    x.start(\n", "does not parse with Python"),
        (b"x.start()\n\0", "does not parse"),
        (b"x.start()\n'\xff'", "does not parse"),
        (b"# coding: nonsense\nx.start()\n", "save it as UTF-8"),
        (b"x.start()\n" + b"#" * SIZE_LIMIT, "over the limit of 2 MiB"),
    ],
    ids=["syntax", "nul", "not-utf-8", "encoding", "size"],
)
def test_a_file_that_cannot_be_used(project, content, phrase):
    project.two_files().write("pkg/b.py", content)
    before = project.contents()
    project.run("apply", "--only", "topic").refused(1, "pkg/b.py", phrase)
    assert project.contents() == before


@pytest.mark.parametrize("name", ["pkg", "pkg/b.py"])
@POSIX_ONLY
def test_a_link_that_leaves_the_checkout(project, tmp_path, name):
    outside = (project.two_files().tree / name).rename(tmp_path / "outside")
    (project.tree / name).symlink_to(outside)
    project.run("apply", "--only", "topic").refused(1, "a link leads out of the checkout")
    assert "check" not in project.read("pkg/b.py")
    assert "y.old" in project.read("a.py")


@POSIX_ONLY
def test_a_link_within_the_checkout_stays_a_link(project):
    (project.two_files().tree / "pkg/b.py").rename(project.tree / "real.txt")
    (project.tree / "pkg/b.py").symlink_to(os.path.join("..", "real.txt"))
    project.ok("apply")
    assert (project.tree / "pkg/b.py").is_symlink()
    assert "check" in project.read("real.txt")


@POSIX_ONLY
def test_a_record_folder_that_is_a_link(project, tmp_path):
    (project.two_files().tree / ".diffmend").symlink_to(tmp_path)
    project.run("apply").refused(2, "not a link")


def test_a_journal_cannot_reach_outside(project, tmp_path):
    (tmp_path / "mine").write_text("")
    empty = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
    journal = {"format": 1, "steps": [{"name": "../mine", "old": empty, "remove": True}]}
    project.two_files().write(".diffmend/journal.committed", json.dumps(journal))
    project.run("apply").refused(2, "is damaged")
    assert (tmp_path / "mine").exists()


@pytest.mark.parametrize(
    ("text", "place", "phrase"),
    [
        (HUNK, "1:1", "'Subject:'"),
        (f"Subject: s\nRequire: x\n{HUNK}", "2:1", "did you mean 'Requires'?"),
        (f"Subject: s\n\nRequire: x\n{HUNK}", "3:1", "did you mean 'Requires'?"),
        (f"Subject: s\n\nProse.\nRequires: x\n{HUNK}", "4:1", "above the description"),
        (f"Subject: s\nRequires: nothing\n{HUNK}", "2:1", "unknown patch 'nothing'"),
        (f"Subject: s\nOptional: maybe\n{HUNK}", "2:1", "yes or no"),
        (f"Format: 2\nNovel: header\n{HUNK}", "1:1", "upgrade diffmend"),
        ("Subject: s\n", "2:1", "changes nothing"),
        ("Subject: s\n@@ a.py\n", "2:1", "a hunk starts with"),
        ("Subject: s\n@@ fixedif a.py @@\n  x\n", "2:4", "did you mean 'fixed-if'?"),
        ("Subject: s\n@@ ../a.py @@\n- x\n+ y\n", "2:1", "may leave the checkout"),
        ("Subject: s\n@@ new /tmp/a.py @@\n+ y\n", "2:1", "may leave the checkout"),
        ("Subject: s\n@@ new .git/hooks/x @@\n+ y\n", "2:1", "belongs to git"),
        ("Subject: s\n@@ * @@\n- x\n+ y\n", "2:4", "'Scripts:'"),
        ("Subject: s\n@@ or a.py @@\n- x\n+ y\n", "2:1", "none above it"),
        ("Subject: s\n@@ a.py @@\n-x\n", "3:1", "starts with '- '"),
        ("Subject: s\n@@ a.py @@\n  x\n", "2:1", "no '+' or '-'"),
        ("Subject: s\n@@ a.py @@\n+ x\n", "3:3", "no context"),
        ("Subject: s\n@@ a.py @@\n- x\n\n+ x = = 1\n", "5:7", "not Python"),
        ("Subject: s\n@@ a.py @@\n- $x.a\n+ $x.b($y)\n", "4:8", "$y, which no context"),
        ("Subject: s\n@@ a.py @@\n- f(...)\n+ g(...)\n", "4:6", "uses ..."),
        ("Subject: s\n@@ a.py @@\n  a\n  ...\n+ b\n", "5:3", "need a context statement"),
        ("Subject: s\n@@ a.py @@\n  x = (1 +\n-     2)\n+     3)\n", "4:3", "mark whole statements"),
        ("Subject: s\n@@ imports a.py @@\n+ x = 1\n", "3:3", "one import statement"),
        ("Subject: s\n@@ imports a.py @@\n+ from diffmend_plugins.nothing import f\n", "3:3", "no plugin module"),
    ],
)
def test_a_broken_patch(project, text, place, phrase):
    path = project.two_files().patch("broken", "")
    path.write_text(text)
    before = project.contents()
    project.run("apply").refused(2, f"{path}:{place}: ", phrase)
    assert project.contents() == before


@pytest.mark.parametrize(
    ("text", "place", "phrase"),
    [
        ("\ndemo one url\n", "2:1", "5 fields"),
        (PIN[:-1], "1:80", "the tree"),
        (f"{PIN}\n{PIN}", "2:1", "already has a pin"),
        ("Format: 2\nanything", "1:1", "upgrade diffmend"),
    ],
)
def test_a_broken_pins_file(tmp_path, text, place, phrase):
    (tmp_path / "pins").write_text(text)
    diffmend("list", "--pins", "pins").refused(2, f"pins:{place}: ", phrase)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode(),
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("\n" + text.replace("\n", "\n\n")).encode(),
        lambda text: text.replace("\n", " \t\n").rstrip().encode(),
    ],
    ids=["crlf", "bom", "utf-16", "blank-lines", "trailing-space"],
)
def test_typed_files_read_the_same(project, tmp_path, save):
    project.two_files()
    (tmp_path / "pins").write_text(f"# A comment\nFormat: 1\n{PIN}  # another\n")

    def shown():
        return [project.ok(command, "--json", "--pins", "pins").out for command in ("list", "diff")]

    clean = shown()
    for path in (tmp_path / "pins", *project.patches.rglob("*.patch")):
        path.write_bytes(save(path.read_text()))
    assert shown() == clean


def test_a_target_is_known_in_any_letter_case(project, tmp_path):
    (tmp_path / "pins").write_text(f"Format:1\n{PIN.replace('demo', 'Pyramid-Flow', 1)}\n")
    (target,) = json.loads(diffmend("list", "--target", "pyramid-flow", "--pins", "pins", "--json").out)["targets"]
    assert [pin["label"] for pin in target["pins"]] == ["one", "report"]
    project.patch("mine", "@@ stats/report.py @@\n- import sys\n+ import sys, os\n")
    (project.patches / "demo").rename(project.patches / "Sample")
    assert "topic/mine" in diffmend("list", "--target", "sample", "--patches", project.patches).out


def test_a_pin_or_patch_for_another_target_is_named(project, tmp_path):
    (tmp_path / "pins").write_text(PIN.replace("demo", "pyramidflow", 1))
    ran = diffmend("status", "--target", "sample", "--pins", "pins", "--patches", project.two_files().patches)
    assert "a pin is not used: unknown target 'pyramidflow'; did you mean 'pyramid-flow'?" in ran.err
    assert "has no folder sample" in ran.err


def test_comments_tabs_and_indented_headers(project):
    project.write("a.py", "x.old\n")
    path = project.patch("fix", "")
    path.write_text("# mine\nSubject: s\n  Optional: yes\n\n# Why\n\n@@ a.py @@\n-\t$x.old\n+\t$x.new\n")
    (patch,) = json.loads(project.ok("list", "--json").out)["targets"][0]["patches"]
    assert (patch["subject"], patch["optional"]) == ("s", True)
    project.ok("--with", "fix")
    assert project.read("a.py") == "x.new\n"
    path.write_text("Subject: s\n@@ a.py @@\n  if $x:\n      $x.old\n+\t$x.new\n")
    project.run("status").refused(2, "fix.patch:5:2: this tab may or may not indent")


def test_a_very_long_chain_is_refused(project):
    project.patch("fix", HUNK)
    project.write("a.py", "if x == 0:\n    x.old\n" + "".join(f"elif x == {n}:\n    pass\n" for n in range(1200)))
    ran = project.run("apply")
    ran.refused(1, "a.py:1: ")
    assert "over the limit" in ran.err or "does not parse" in ran.err


def test_many_matches_are_not_all_listed(project):
    project.patch("fix", HUNK)
    project.write("a.py", "x.old\n" * 3000)
    project.run("apply").refused(1, "fits in 3000 ways (lines 1, 2, 3, 4, 5, ...)")
