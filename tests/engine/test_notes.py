"""`scan` tells a command of what upstream chose, and that is no finding."""

import pytest

from tests.engine.scanner import Scanner

TARGET = "Subject: Demo\nTarget-Word: Painter\nScript: train examples/train.py\n"
NOTE = 'Note: train: batch_order == "fixed" and has("rows.short")  # Each epoch has one order.\n'


@pytest.fixture
def scan(project, monkeypatch):
    scanner = Scanner(project)
    monkeypatch.chdir(project.tree)
    (project.patches / "demo/target.txt").write_text(TARGET + NOTE)
    return scanner


def test_a_command_that_meets_a_note_is_told_and_passes(scan):
    ran = scan("--", "python", "mine.py")
    assert (ran.status, "mine.py: note: Each epoch has one order.\n" in ran.out) == (0, True)
    assert scan.json("--", "python", "mine.py")["commands"][0]["notes"] == ["Each epoch has one order."]
    assert "note: Each" not in scan("--", "python", "mine.py", "--batch_order", "random").out


def test_a_fix_may_end_what_a_note_tells_of(scan):
    scan("--fix", "mine.py")
    assert scan.json("--", "python", "mine.py")["commands"][0]["notes"] == []


@pytest.mark.parametrize(
    ("line", "error"), [("train: prompt", "takes `SCRIPTS: CONDITION"), ("train: a(  # B.", "expression")]
)
def test_a_bad_note_is_named(scan, project, line, error):
    (project.patches / "demo/target.txt").write_text(f"{TARGET}Note: {line}\n")
    ran = scan("mine.py")
    assert (ran.status, "target.txt:4" in ran.err, error in ran.err) == (2, True, True)
