import json
import os
import re
import shlex
import shutil

import pytest

from diffmend.patchfile import Catalog
from diffmend.planning import Plan, Selection
from diffmend.verify.evidence import Proof, Verdict, recall, remember
from diffmend.workspace import Tree
from tests.engine.project import contents, diffmend, git

HOSTILE = "Use `x` <b>&amp; [a](b) @someone $(touch pwned) 'ü'"


@pytest.fixture(autouse=True)
def _identity(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_bytes('[user]\nname = "O\'Neil, Zoë"\nemail = zoe@example.invalid\n'.encode())
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    for name in ("EMAIL", "GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def repository(project):
    project.two_files().write("a.py", project.read("a.py").replace("\n", "\r\n").rstrip().encode())
    project.write(
        ".github/PULL_REQUEST_TEMPLATE.md", "# What?\n<!-- help -->\n\n## Checks\n- [ ] Read\n- [x] Preset\n"
    )
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.tree, *command)
    return project


def mailed(project, tmp_path, out="out"):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", str(project.tree), str(clone))
    git(clone, "am", "--keep-cr", *map(str, sorted((tmp_path / out).glob("*.patch"))))
    return clone


def test_the_series_gives_what_apply_gives(repository, tmp_path):
    repository.ok("apply")  # the working tree does not count
    repository.ok("pr", "--out", "out")
    assert sorted(os.listdir("out")) == ["0001-alone.patch", "0002-one.patch", "0003-two.patch", "PR.md"]
    clone = mailed(repository, tmp_path)
    assert contents(clone) == repository.contents(record=False)
    assert git(clone, "log", "-3", "--format=%s %an <%ae>").splitlines() == [
        f"{name} O'Neil, Zoë <zoe@example.invalid>" for name in ("two", "one", "alone")
    ]
    repository.ok("pr", "--out", "again")
    assert contents(tmp_path / "again") == contents(tmp_path / "out")


def test_a_branch_leaves_the_users_work_alone(repository, tmp_path):
    repository.write("staged.txt", "mine")
    git(repository.tree, "add", ".")
    repository.edit("a.py", "import os", "import mine")

    def state():
        return (
            repository.contents(),
            [(repository.tree / ".git" / name).read_bytes() for name in ("HEAD", "index")],
            git(repository.tree, "rev-parse", "HEAD"),
        )

    before = state()
    ran = repository.ok("pr", "--out", "out", "--branch", "fixes")
    assert state() == before
    assert "push YOUR_FORK_URL fixes" in ran.out
    assert git(repository.tree, "rev-parse", "fixes^{tree}") == git(
        mailed(repository, tmp_path), "rev-parse", "HEAD^{tree}"
    )
    assert git(repository.tree, "rev-list", "--count", "HEAD..fixes") == "3"


def test_ref_builds_on_upstreams_newest_and_leaves_out_what_it_fixed(repository, tmp_path):
    repository.patch("alone", "@@ a.py @@\n- $x.stale\n+ $x.fresh\n@@ fixed-if a.py @@\n  $_.good\n", topic="other")
    upstream = shutil.copytree(repository.tree, tmp_path / "upstream-repository")
    (upstream / "a.py").write_bytes((upstream / "a.py").read_bytes().replace(b"stale", b"good"))
    git(upstream, "commit", "-am", "Mend it")
    repository.ok("pr", "--out", "out", "--branch", "fixes", "--ref", "HEAD", "--source", upstream)
    assert git(repository.tree, "log", "--format=%s", "fixes").splitlines() == ["two", "one", "Mend it", "Start"]
    assert not (repository.tree / ".git/shallow").exists()


def test_the_text_follows_the_template_and_claims_nothing(repository, tmp_path):
    repository.patch(
        "alone",
        "Because.\n\n@@ a.py @@\n- $x.stale\n+ $x.fresh\n",
        "Cures: KeyError",
        "Report: https://example.invalid/7",
        topic="other",
    )
    assert repository.ok("pr", "--out", "out", "--only", "alone").err.count("run verify") == 1
    text = (tmp_path / "out/PR.md").read_text(encoding="utf-8")
    assert text.startswith("# What?\n")
    assert text.endswith("## Checks\n- [ ] Read\n- [ ] Preset\n")
    for phrase in (
        "KeyError",
        "Because.",
        "<https://example.invalid/7>",
        "are shown by `diffmend verify --target demo --ref",
        "how AI tools helped",
    ):
        assert phrase in text


@pytest.mark.skipif(os.name == "nt", reason="the proofs are POSIX-only")
def test_a_real_verify_run_is_quoted_until_the_patch_changes(tmp_path):
    assert diffmend("verify", "--target", "sample").status == 0
    assert diffmend("pr", "--split", "--target", "sample", "--out", "out").err == ""
    text = (tmp_path / "out/skip-blank-rows/PR.md").read_text()
    assert "before  ValueError: could not convert string to float: ''" in text
    assert "are shown by" not in text

    patch = tmp_path / "mine/sample/mean/skip-blank-rows.patch"
    patch.parent.mkdir(parents=True)
    patch.write_text("Subject: s\n\n@@ stats/report.py @@\n- $row is not None\n+ $row.rstrip()\n")
    diffmend("pr", "--split", "--target", "sample", "--out", "changed", "--patches", "mine")
    assert [path.parent.name for path in tmp_path.glob("changed/*/PR.md") if "are shown by" in path.read_text()] == [
        "skip-blank-rows"
    ]


def test_the_quoted_proof_is_one_that_shows_the_fault(project):
    project.two_files()
    plan = Plan(Catalog([project.patches]).target("demo"), Tree(project.tree), Selection())
    patch = plan.outcomes[0].patch
    sound, faulty = Proof("test[a]", True, "It holds.", "It holds."), Proof("test[b]", True, "KeyError", "It holds.")
    for proofs, quoted in ([sound, faulty], "before  KeyError\nafter   It holds."), ([sound], ""):
        remember(plan.files, Verdict(patch, "pending", proofs, ""))
        assert recall(plan.files, patch) == quoted


@pytest.fixture
def problems(repository):
    """`one` and `two` are one problem. They require `filler`, which departs from what was meant and requires `alone`."""
    repository.patch(
        "alone", "@@ a.py @@\n- $x.stale\n+ $x.fresh\n", "Severity: crash", "Shown-By: python a.py", topic="other"
    )
    repository.patch("filler", "@@ a.py @@\n- load($x)\n+ $x.load()\n", "Requires: alone", "Departs: it loads.")
    repository.patch(
        "one",
        "@@ a.py: first @@\n- $y.old\n+ $y.new\n",
        "Requires: two filler",
        "Severity: silent",
        "Regression: test_one.py",
    )
    repository.patch("two", "@@ pkg/b.py @@\n  $x.start()\n+ $x.check(1)\n", "Requires: one", "Problem: one")
    (repository.patches / "demo/topic/regression").mkdir()
    (repository.patches / "demo/topic/regression/test_one.py").write_text("pass\n")
    return repository


def test_split_writes_one_request_a_problem(problems, tmp_path):
    result = json.loads(problems.ok("pr", "--split", "--out", "out", "--branch", "fixes", "--json").out)
    assert [each["problem"] for each in result["requests"]] == ["alone", "one", "filler"]
    assert [name for name in result["written"] if name.startswith("one/")] == [
        f"one/{name}"
        for name in (
            "0001-alone.patch",
            "0002-one.patch",
            "0003-two.patch",
            "0004-regression-tests.patch",
            "PR.md",
            "ISSUE.md",
        )
    ]
    for name in ("one", "alone", "filler"):
        clone = mailed(problems, tmp_path, f"out/{name}")
        assert git(clone, "rev-parse", "HEAD^{tree}") == git(problems.tree, "rev-parse", f"fixes/{name}^{{tree}}")
        clone.rename(tmp_path / f"clone-{name}")
    index = (tmp_path / "out/README.md").read_text()
    assert re.findall(r"gh (\w+) create .*--body-file=\W?out.(\w+)", index) == [
        (kind, name) for name in ("alone", "one", "filler") for kind in ("issue", "pr")
    ]
    texts = {name: (tmp_path / f"out/{name}/PR.md").read_text() for name in ("one", "alone", "filler")}
    assert "`python -m pytest -q test_one.py`" in texts["one"]
    assert "```sh\npython a.py\n```" in texts["alone"]
    assert [name for name, text in texts.items() if "changes what was meant:** it loads." in text] == ["filler"]


def test_a_problem_cannot_name_a_folder_elsewhere(problems):
    problems.patch("alone", "@@ a.py @@\n- $x.stale\n+ $x.fresh\n", "Problem: ../up", topic="other")
    problems.run("pr", "--split", "--out", "out").refused(2, "'Problem:' names a folder")


def test_text_stays_text(repository, tmp_path):
    prose = "From: someone <else@example.invalid>\n\n# Heading\n---\ndiff --git a/x b/x\nThe end."
    path = repository.patch(
        "alone",
        f"Prose.\n{prose}\n\n@@ a.py @@\n- $x.stale\n+ $x.fresh\n",
        "Harm: It stops.\nCures: KeyError ```\nCures: KeyError </details>",
        topic="other",
    )
    path.write_bytes(path.read_bytes().replace(b"alone", HOSTILE.encode()).replace(b"It stops.", HOSTILE.encode()))
    commands = json.loads(repository.ok("pr", "--out", "my out", "--only", "alone", "--json").out)["commands"]

    clone = mailed(repository, tmp_path, "my out")
    assert git(clone, "log", "-1", "--format=%s|%ae") == f"{HOSTILE}|zoe@example.invalid"
    assert git(clone, "log", "-1", "--format=%b").endswith("The end.")
    text = (tmp_path / "my out/PR.md").read_text(encoding="utf-8")
    for each in (text, (tmp_path / "my out/ISSUE.md").read_text(encoding="utf-8")):
        assert r"Use `x` \<b\>\&amp; \[a\](b) @&#8203;someone" in each
    assert "\n- KeyError \\`\\`\\`\n- KeyError \\</details\\>\n" in text
    assert not re.search(r"(?m)^(# Heading|---)", text)
    if os.name == "posix":
        assert shlex.split(commands[-1])[-2:] == [f"--title={HOSTILE}", "--body-file=my out/PR.md"]
        assert shlex.split(commands[0])[-2:] == [f"--title=a.py: {HOSTILE}", "--body-file=my out/ISSUE.md"]


def test_nothing_is_overwritten(repository, tmp_path):
    git(repository.tree, "branch", "taken")
    (tmp_path / "full").mkdir()
    (tmp_path / "full/PR.md").write_text("mine")
    before = contents(tmp_path), git(repository.tree, "show-ref")
    repository.run("pr", "--out", "full", "--branch", "new").refused(2, "not an empty folder")
    repository.run("pr", "--out", "out", "--branch", "taken").refused(2, "has a branch taken already")
    repository.run("pr", "--out", "out", "--branch", "a b").refused(2, "not a name that git allows")
    repository.run("pr").refused(2, "needs --out")
    repository.run("apply", "--branch", "new").refused(2, "--branch can only go with pr")
    assert (contents(tmp_path), git(repository.tree, "show-ref")) == before
    (tmp_path / "gitconfig").write_text("")
    repository.run("pr", "--out", "out").refused(2, "set user.name and user.email")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("has_package", [True, False])
def test_a_split_request_keeps_one_copy_of_a_helper_in_the_library(project, tmp_path, has_package):
    hunks = "@@ imports * @@\n+ from diffmend_plugins.image_folders import list_image_files\n"
    hunks += "@@ * @@\n- os.listdir($folder)\n+ list_image_files($folder)\n"
    project.patch("images", hunks, "Scripts: a.py b.py", "Library: src/kit/images.py kit.images")
    for name in ("a.py", "b.py", *["src/kit/__init__.py"] * has_package):
        project.write(name, "import os\n\n\ndef names():\n    return os.listdir(os.curdir)\n")
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.tree, *command)
    project.ok("pr", "--split", "--out", "out")
    clone = mailed(project, tmp_path, "out/images")
    texts = {path.name: path.read_text() for path in clone.rglob("*.py")}
    holders = {name for name, text in texts.items() if "def list_image_files" in text}
    assert holders == ({"images.py"} if has_package else {"a.py", "b.py"})
    if has_package:
        assert texts["a.py"].startswith("import os\nfrom kit.images import list_image_files\n")
        assert texts["images.py"].startswith(
            "import warnings\nfrom pathlib import Path\n\nfrom PIL import Image\n\n\n"
        )


def test_two_patches_of_a_request_share_its_library(project, tmp_path):
    helper = "@@ imports * @@\n+ from diffmend_plugins.image_folders import list_image_files\n@@ * @@\n"
    headers = "Scripts: a.py", "Library: src/kit/images.py kit.images", "Problem: images"
    project.patch("images", f"{helper}- os.listdir($folder)\n+ list_image_files($folder)\n", *headers)
    project.patch("handed-on", f"{helper}- map(os.walk, $all)\n+ each($all, list_image_files)\n", *headers)
    project.write("a.py", "import os\nfrom kit import each\n\nos.listdir(os.curdir)\n\nmap(os.walk, [])\n")
    project.write("src/kit/__init__.py", "")
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.tree, *command)
    project.ok("pr", "--split", "--out", "out")
    assert (mailed(project, tmp_path, "out/images") / "src/kit/images.py").read_text().count(
        "def list_image_files"
    ) == 1


def test_a_library_needs_its_file_and_its_module(project):
    project.patch("images", "@@ a.py @@\n- one\n+ two\n", "Library: src/kit/images.py")
    project.run("status").refused(2, "'Library:' names a new Python file, and then its module")
