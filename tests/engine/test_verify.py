import json
import os
from xml.etree import ElementTree

import pytest

from diffmend.patchfile import Catalog
from diffmend.workspace import Tree, copy_code
from tests.engine.project import block, contents, diffmend

pytestmark = pytest.mark.skipif(os.name == "nt", reason="the proofs are POSIX-only")


def test_sample(tmp_path):
    ran = diffmend("verify", "--target", "sample", "--out", "reports")
    assert "before  AssertionError: assert 2.0 == 3" in (tmp_path / "reports/verify.md").read_text()
    suites = ElementTree.parse(tmp_path / "reports/junit.xml").getroot()
    assert [(suite.get("name"), suite.get("tests"), suite.get("failures")) for suite in suites] == [
        ("sample.count-kept-rows", "1", "0"),
        ("sample.skip-blank-rows", "1", "0"),
    ]
    assert ran.status == 0, ran
    assert "before  ValueError: could not convert string to float: ''" in ran.out
    assert "2 of 2 proofs hold." in ran.out
    assert "[4/4]" in ran.err


def test_a_patched_checkout_is_proven_on_copies(tmp_path):
    diffmend("--target", "sample")
    before = contents(tmp_path / "upstream")
    for where in ([], ["--file", "upstream/sample/stats/report.py"]):
        ran = diffmend("verify", "--target", "sample", "--json", *where)
        assert json.loads(ran.out)["ok"], ran
        assert ("assert 2.0 == 3" in ran.out) == (not where)  # beside the file there is no record of its stock text
    assert contents(tmp_path / "upstream") == before


@pytest.mark.parametrize(
    ("body", "label", "phrase"),
    [
        ("assert value == 2", "before", "AssertionError: assert 1 == 2"),
        ("assert value > 0", "before", "FAILED: it passes on the stock tree"),
        ("assert 1 / (value - 1)", "before", "FAILED: not the reported failure: ZeroDivisionError"),
        ("assert value == 2; assert value == 3", "after", "FAILED: AssertionError: assert 2 == 3"),
        ("raise ValueError('</failure> & \\x1b')", "after", "ValueError: </failure> &"),
        ("pytest.skip('no GPU')", "after", "SKIPPED"),
    ],
)
def test_only_a_proof_that_bites_holds(project, tmp_path, body, label, phrase):
    project.write("a.py", "VALUE = 1\n")
    project.patch("fix", "@@ a.py @@\n- VALUE = 1\n+ VALUE = 2\n", "Proof: test_mine.py::test_value")
    proof = f"""
        import runpy, pytest

        @pytest.mark.target("demo")
        @pytest.mark.fails_on_stock("AssertionError", "assert 1 == 2")
        def test_value(tree):
            value = runpy.run_path(str(tree / "a.py"))["VALUE"]
            {body}
        """
    (tmp_path / "test_mine.py").write_text(block(proof))
    ran = project.run("verify", "--json", "--out", "reports")
    (row,) = json.loads(ran.out)["patches"][0]["proofs"]
    assert phrase in row[label]
    assert ran.status == (0 if body == "assert value == 2" else 1)
    (told,) = ElementTree.parse(tmp_path / "reports/junit.xml").find("testsuite/testcase")
    assert (told.tag, phrase in told.text) == ("failure" if ran.status else "system-out", True)


def test_a_patch_without_a_proof_is_not_proven(project):
    ran = project.two_files().run("verify")
    assert ran.status == 1
    assert "no proof ran" in ran.out


def test_an_interpreter_that_is_not_there(project):
    diffmend("--target", "sample")
    diffmend("verify", "--target", "sample", "--python", "no-such-python").refused(2, "cannot start no-such-python")


def test_the_copy_has_a_packages_templates_and_no_data(project, tmp_path):
    for name in ("lib/__init__.py", "lib/card.md", "lib/weights.pt", "data/0.txt", ".venv/x.py"):
        project.write(name, "")
    project.two_files()
    copy_code(Tree(project.tree), Catalog([project.patches]).target("demo"), tmp_path / "copy")
    copied = {name for name, file in contents(tmp_path / "copy").items() if file}
    assert copied == {"a.py", "pkg/b.py", "lib/__init__.py", "lib/card.md"}
