"""A patch's `When:` has three answers: yes, no, and what it hinges on."""

import pytest

from diffmend.patchfile import Catalog, Run

CODE = "the script's code"  # among the values of a case
HUNK = "@@ * @@\n- $x.old\n+ $x.new\n"


@pytest.fixture
def patch(project):
    def read(*headers):
        project.patch("fix", HUNK, "Scripts: a.py b.py", *headers)
        return Catalog([project.patches]).target("demo").patches["fix"]

    return read


@pytest.mark.parametrize(
    ("condition", "values", "expected"),
    [
        ("True", {}, True),
        ("False", {}, False),
        ("cache", {"cache": None}, False),
        ("not cache", {"cache": "x"}, False),
        ("cache and ranks > 1", {"cache": True, "ranks": 2}, True),
        ("cache and ranks > 1", {"cache": False}, False),
        ("cache and ranks > 1", {"cache": True}, ("ranks",)),
        ("cache or ranks > 1", {"cache": True}, True),
        ("cache or ranks > 1", {"cache": False, "ranks": 1}, False),
        ("cache or ranks > 1 and not cache", {}, ("cache", "ranks")),
        ("ranks < group", {"ranks": 4, "group": 8}, True),
        ("ranks <= 1 or ranks >= 3", {"ranks": 2}, False),
        ("frames % group", {"frames": 16, "group": 8}, False),
        ("frames % group", {"frames": 12, "group": 8}, True),
        ("frames % group", {"frames": 12}, ("group",)),
        ("frames % group", {"frames": 12, "group": 0}, ()),
        ("frames % group", {"frames": "%9s", "group": 8}, ()),
        ("seed == None", {"seed": 0}, False),
        ("seed != None", {"seed": 0}, True),
        ("clip > 0", {"clip": None}, False),
        ("not clip > 0", {"clip": None}, True),
        ("clip > 0", {"clip": "1"}, ()),
        ('"/" in out', {"out": "a/b"}, True),
        ('"/" in out', {"out": None}, False),
        ('"/" in out', {"out": "${OUT}"}, ("out",)),
        ("out and out != None", {"out": "$OUT"}, True),
        ('maybe("a row is blank")', {}, ("a row is blank",)),
        ('not maybe("a row is blank")', {CODE: ""}, ("a row is blank",)),
        ('maybe("a row is blank")', {"a row is blank": False}, False),
        ('cache and maybe("a row is blank")', {"cache": False}, False),
        ('has("len(rows) // 2")', {CODE: "half=len(rows)//2"}, True),
        ('has("len(rows)")', {CODE: "half=1"}, False),
        ("not cache", {CODE: "args.seed"}, True),
        ("not cache", {CODE: "config.cache"}, ("cache",)),
        ("cache", {CODE: "args.seed"}, ("cache",)),
    ],
)
def test_answer(patch, condition, values, expected):
    answer = patch(f"When: {condition}").is_met("a.py", Run(values, values.get(CODE)))
    assert answer == ((None, expected) if isinstance(expected, tuple) else (expected, ()))


def test_any_line_that_covers_the_script_is_enough(patch):
    fix = patch("When: cache", "When: b*: ranks > 1")
    assert [fix.is_met(script, Run({"cache": False, "ranks": 2})).holds for script in ("a.py", "b.py")] == [
        False,
        True,
    ]


def test_without_a_condition_any_run_may_meet_the_fault(patch):
    assert patch("When: b*: True").is_met("a.py", Run({})).holds is None


@pytest.mark.parametrize(
    ("headers", "harm"),
    [(["Harm: It hurts.", "Cures: an error"], "It hurts."), (["Cures: an error"], "an error"), ([], "fix")],
)
def test_the_harm_falls_back_on_the_symptom_and_the_subject(patch, headers, harm):
    assert patch(*headers).harm == harm


@pytest.mark.parametrize(
    ("condition", "phrase"),
    [
        ("cache and", "is a Python expression"),
        ("1 < ranks < 4", "single comparisons"),
        ("seed is None", "single comparisons"),
        ("ranks + 1 > 2", "single comparisons"),
        ("args.cache", "has names"),
        ("False and open('file')", "has('WORD')"),
        ("maybe(cache)", "maybe('CLAUSE')"),
        ("c*: cache", "does not list what 'c*' means"),
    ],
)
def test_a_bad_condition_is_refused_with_its_line(project, condition, phrase):
    project.patch("fix", HUNK, "Scripts: a.py b.py", f"When: {condition}")
    project.run("status").refused(2, "fix.patch:3:", phrase)
