"""`pr` on the real pins."""

import ast
import json
import subprocess
import sys
from collections import Counter

import pytest

from diffmend.patchfile import Catalog
from tests.engine.project import diffmend, git
from tests.upstream.matrix import thorough

PINS = [each for pin in Catalog().pins for each in (thorough(pin) if pin[1] == "report" else [pin])]


@pytest.fixture(autouse=True)
def _identity(monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")


def series_and_clone(trees, label, folder, *more):
    options = ["--target", trees.target.name, "--pin", label, "--checkout", folder / "absent", "--out", folder / "out"]
    assert diffmend("pr", *options, *more).status == 0
    git(folder, "clone", "--quiet", str(trees.stock), "clone")
    return sorted((folder / "out").glob("*.patch")), folder / "clone"


@pytest.mark.parametrize(("name", "label"), PINS)
def test_every_commit_is_sound_and_the_last_is_what_apply_gives(trees_of, tmp_path, name, label):
    trees = trees_of(name, label)
    mails, clone = series_and_clone(trees, label, tmp_path)
    base = git(clone, "rev-parse", "HEAD")
    for mail in mails:
        git(clone, "am", "--keep-cr", str(mail))
        changed = git(clone, "diff", "--name-only", "HEAD~").splitlines()
        for path in changed:
            compile((clone / path).read_bytes(), path, "exec")
        for command in (["check"], ["format", "--check"]) if name == "diffusers" else ():
            assert (
                subprocess.run([sys.executable, "-m", "ruff", *command, "--no-cache", *changed], cwd=clone).returncode
                == 0
            ), mail.name

    applied = {write.name: write.new for write in trees.plan.writes}
    assert {path: (clone / path).read_bytes() for path in applied} == applied
    tests = set(git(clone, "diff", "--name-only", base).splitlines()) - applied.keys()
    assert tests
    assert len(mails) == len({unit.patch.name for unit in trees.plan.units if unit.goes_in}) + 1


@pytest.mark.parametrize(("name", "label"), PINS)
def test_each_request_applies_alone_and_is_short(trees_of, tmp_path, monkeypatch, name, label):
    # A description is at its longest once `verify` has run.
    monkeypatch.setattr("diffmend.cli.pr.recall", lambda files, patch: "before  it fails\nafter   it holds")
    trees = trees_of(name, label)
    _, clone = series_and_clone(trees, label, tmp_path, "--split")
    base, patches = git(clone, "rev-parse", "HEAD"), trees.target.patches
    folders = [path for path in (tmp_path / "out").iterdir() if path.is_dir()]
    assert {folder.name for folder in folders} == {unit.patch.problem for unit in trees.plan.units if unit.goes_in}
    for folder in folders:
        mails = sorted(folder.glob("*.patch"))
        git(clone, "checkout", "--quiet", "--detach", base)
        git(clone, "am", "--keep-cr", *map(str, mails))
        fixes = [patches[mail.stem[5:]] for mail in mails if mail.stem[5:] != "regression-tests"]
        assert fixes[-1].problem == folder.name
        assert not [fix.name for fix in fixes if fix.departs and fix.problem != folder.name]
        assert len((folder / "PR.md").read_text().splitlines()) <= 50, folder.name
        assert label != trees.target.pin(None).label or len(mails) == len(fixes) + 1, f"{folder.name} has no test"
        if name == "diffusers":
            for added in git(clone, "diff", "--name-only", "--diff-filter=A", base).splitlines():
                assert "Apache License" in (clone / added).read_text()[:200], added
            changed = git(clone, "diff", "--name-only", base).splitlines()
            for command in (["check"], ["format", "--check"]):
                done = subprocess.run([sys.executable, "-m", "ruff", *command, "--no-cache", *changed], cwd=clone)
                assert done.returncode == 0, folder.name


@pytest.mark.parametrize("name", sorted({name for name, _ in Catalog().pins}))
def test_the_requests_merge_in_the_order_of_the_index(trees_of, tmp_path, name):
    """The result has the lines that `apply` gives, but for those that a new module holds."""
    trees = trees_of(name)
    git(tmp_path, "clone", "--quiet", str(trees.stock), "clone")
    clone = tmp_path / "clone"
    options = ["--target", name, "--checkout", clone, "--out", tmp_path / "out", "--branch", "fixes"]
    for request in json.loads(diffmend("pr", "--split", "--json", *options).out)["requests"]:
        git(clone, "merge", "--quiet", "--no-edit", f"fixes/{request['problem']}")

    library = {patch.library.path for patch in trees.target.patches.values() if patch.library}
    shared = set()
    for path in library:
        shared.update(map(ast.unparse, ast.parse((clone / path).read_bytes()).body))
    for write in trees.plan.writes:
        assert lines_of((clone / write.name).read_bytes(), shared) == lines_of(write.new, shared), write.name
    if name == "diffusers":
        changed = [write.name for write in trees.plan.writes]
        for command in (["check"], ["format", "--check"]):
            subprocess.run([sys.executable, "-m", "ruff", *command, "--no-cache", *changed], cwd=clone, check=True)


def lines_of(code, shared):
    """Imports, blank lines and the `shared` definitions aside."""
    statements = [node for node in ast.parse(code).body if not isinstance(node, (ast.Import, ast.ImportFrom))]
    own = [text for text in map(ast.unparse, statements) if text not in shared]
    return Counter(filter(None, "\n".join(own).splitlines()))
