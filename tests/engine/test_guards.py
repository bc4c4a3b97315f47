"""`fix` once held the line that is now the optional guard `warn`."""

import pytest

FIX = "@@ a.py @@\n- $x.old\n+ $x.new\n"
WARN = "@@ a.py @@\n  $x.start()\n+ $x.warn()\n"


def split(project):
    project.patch("fix", FIX)
    project.patch("warn", WARN, "Severity: guard", "Optional: yes", "Split-From: fix .warn(")
    return project


@pytest.fixture
def whole(project):
    project.write("a.py", "x.start()\nx.old\n")
    project.patch("fix", FIX + WARN)
    return project


@pytest.mark.parametrize(
    ("words", "names"),
    [("", ["fix"]), ("--only topic", ["fix"]), ("--with guards", ["fix", "warn"]), ("--only guards", ["warn"])],
)
def test_a_guard_is_optional(whole, words, names):
    assert list(split(whole).states(*words.split())) == names


def test_a_target_without_guards_takes_the_word(whole):
    assert list(whole.states("--with", "guards")) == ["fix"]


@pytest.mark.parametrize(("words", "is_kept"), [("", True), ("--only fix", True), ("--skip guards", False)])
def test_an_upgrade_keeps_the_guard_that_was_in(whole, words, is_kept):
    whole.ok("apply")
    split(whole).ok("apply", *words.split())
    whole.ok("apply")
    assert whole.read("a.py") == "x.start()\n" + "x.warn()\n" * is_kept + "x.new\n"
    whole.ok("revert", "--only", "guards")
    whole.ok("apply")
    assert whole.read("a.py") == "x.start()\nx.new\n"
