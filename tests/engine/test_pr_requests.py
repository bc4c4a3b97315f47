"""What `pr --split` makes of several problems: their order, their issues, and commits that merge."""

import json
import re

import pytest

from diffmend.patchfile import Catalog
from diffmend.pullrequest.output import Output, digest_of
from tests.engine.project import diffmend, git

SCRIPT = """\
import os
import sys

LIMIT = 1


def first(x):
    return x.one


def second(x):
    return x.two


def third(x):
    return x.three
"""
FORM = "body:\n  - attributes:\n      label: Description\n  - attributes:\n      label: 'Your system'\n"


@pytest.fixture
def repository(project, monkeypatch):
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    project.write("a.py", SCRIPT)
    project.write("b.py", "#!/usr/bin/env python\n# Ours, 2024.\n#\n# Free to use.\n\n# No part of it.\n")
    project.write(".github/ISSUE_TEMPLATE/bug-report.yml", FORM)
    for command in (["init"], ["add", "."], ["commit", "-m", "Start"]):
        git(project.tree, *command)
    return project


def add(project, name, *headers):
    return project.patch(name, f"@@ a.py @@\n- $x.{name}\n+ $x.new_{name}\n", *headers)


def split(project, *options):
    result = json.loads(project.ok("pr", "--split", "--out", "out", "--json", *options).out)
    return [each["problem"] for each in result["requests"]]


def commits_in(folder):
    return [mail.stem[5:] for mail in sorted(folder.glob("*.patch"))]


@pytest.mark.parametrize(
    ("one", "two", "three", "order"),
    [
        ("Impact: cost", "Impact: recipe", "Impact: crash", "| two three one"),
        ("When: a and b", "When: a or b and c", "When: not a", "| three two one"),
        ("Impact: model\nWhen: a", "Impact: cost\nReport: https://example.invalid/1", "", "two | one three"),
        ("Impact: model\nWhen: a", "Impact: model\nWhen: True", "Impact: model\nMeasured: Much.", "two three | one"),
        (
            "Report: https://example.invalid/1\nUncovers: two three",
            "Impact: recipe",
            "Impact: model",
            "three one | two",
        ),
        ("Impact: model\nMeasured: No difference showed.", "Impact: cost", "Impact: crash", "| one three two"),
        ("Impact: model\nRequires: two", "Impact: cost", "Impact: recipe", "| two one three"),
    ],
)
def test_the_order(repository, tmp_path, one, two, three, order):
    for name, headers in {"one": one, "two": two, "three": three}.items():
        add(repository, name, *headers.splitlines())
    assert split(repository) == order.replace("|", "").split()
    index = (tmp_path / "out/README.md").read_text()
    assert [name or "|" for name in re.findall(r"(?m)^## Later|^### \d+\. \[(\w+)", index)] == order.split()


def test_what_a_fix_uncovers_is_applied_with_it_and_sent_apart(repository, tmp_path):
    add(repository, "one", "Requires: two", "Uncovers: three")
    add(repository, "two")
    add(repository, "three")
    split(repository, "--only", "one")
    assert commits_in(tmp_path / "out/one") == ["two", "one"]
    assert commits_in(tmp_path / "out/three") == ["three"]
    assert 'requests of their own: "three"' in (tmp_path / "out/one/PR.md").read_text()
    repository.ok("apply", "--only", "one")
    assert repository.read("a.py").count("new_") == 3


def test_a_title_covers_all_patches_of_a_problem(repository, tmp_path):
    add(repository, "one", "Title: Mend both")
    add(repository, "two", "Problem: one")
    assert split(repository) == ["one"]
    assert "--title='Mend both'" in (tmp_path / "out/README.md").read_text().replace('"', "'")


def test_requests_with_helpers_and_imports_merge_one_after_another(repository):
    helpers = {
        "one": ("diffmend_plugins.image_folders import list_image_files", "list_image_files"),
        "two": ("diffmend_plugins.vae import describe_tensor", "describe_tensor"),
        "three": ("diffmend_plugins.vae import describe_tensor", "describe_tensor"),
    }
    for name, (source, function) in helpers.items():
        repository.patch(name, f"@@ imports a.py @@\n+ from {source}\n@@ a.py @@\n- $x.{name}\n+ {function}($x)\n")
    for name in split(repository, "--branch", "fixes"):
        git(repository.tree, "merge", "--no-edit", f"fixes/{name}")
    merged = repository.read("a.py")
    git(repository.tree, "checkout", "--quiet", git(repository.tree, "rev-list", "--max-parents=0", "HEAD"))
    repository.ok("apply")
    assert sorted(merged.splitlines()) == sorted(repository.read("a.py").splitlines())
    compile(merged, "a.py", "exec")


@pytest.fixture
def tested(repository):
    """One patch with a regression test, whose output is on record."""
    add(repository, "one", "Harm: It trains on nothing.", "Measured: Half are wrong.", "Regression: test_one.py")
    folder = repository.patches / "demo"
    (folder / "target.txt").write_text("Licence-From: b.py\n")
    (folder / "topic/regression").mkdir()
    (folder / "topic/regression/test_one.py").write_bytes(b"assert fixed\n")
    target = Catalog([repository.patches]).target("demo")
    digest = digest_of(target, target.patches["one"], "test_one.py")
    output = Output(digest, "abc123", "a CPU", "KeyError: 1\n1 failed", "1 passed", False)
    (folder / "regression.json").write_text(json.dumps({"format": 1, "tests": {"test_one.py": output._asdict()}}))
    return repository


def test_the_texts_open_with_the_symptom_and_quote_the_test(tested, tmp_path):
    assert tested.ok("pr", "--split", "--out", "out").err == ""
    request, issue = ((tmp_path / "out/one" / name).read_text() for name in ("PR.md", "ISSUE.md"))
    for text in (request, issue):
        assert text.split("\n\n")[1:3] == ["It trains on nothing. The fault is in `a.py`.", "Half are wrong."]
    assert "It ran at abc123, on a CPU." in request
    assert "# before\nKeyError: 1\n1 failed\n# after\n1 passed\n" in request
    assert re.findall(r"(?m)^### (.*)", issue) == ["Description", "Reproduction", "Logs", "Your system"]
    assert "```python\nassert fixed\n```" in issue
    assert "Half are wrong." in diffmend("explain", "one", *tested.target).out


def test_a_new_file_has_upstreams_licence(tested):
    split(tested, "--branch", "fixes")
    assert git(tested.tree, "show", "fixes/one:test_one.py") == "# Ours, 2024.\n#\n# Free to use.\n\nassert fixed"


@pytest.mark.parametrize("changed", ["regression/test_one.py", "one.patch"])
def test_output_of_another_test_or_fix_is_not_quoted(tested, tmp_path, changed):
    file = tested.patches / "demo/topic" / changed
    file.write_text(file.read_text().replace("fixed", "mended").replace("new_", "newer_"))
    split(tested)
    assert "1 passed" not in (tmp_path / "out/one/PR.md").read_text()


@pytest.mark.parametrize("text", ["{", "[]", '{"format": 2}'])
def test_a_damaged_record_of_output_is_named(tested, tmp_path, text):
    (tested.patches / "demo/regression.json").write_text(text)
    tested.run("pr", "--split", "--out", "out").refused(2, "regression.json")
    assert not (tmp_path / "out").exists()
