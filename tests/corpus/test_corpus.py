"""The corpus is whole, and a handful of its edits run here. `ci/edits` runs them all."""

from collections import Counter

import pytest

from diffmend.patchfile import Catalog
from tests.corpus.cases import target_of
from tests.corpus.editing import above, below, instead, swap, under
from tests.corpus.edits import all_edits
from tests.corpus.runners import runner_of
from tests.corpus.trial import try_edit

EDITS = {case.name: case for case in all_edits()}
HANDFUL = ["decoder-is-trained-too", "scheduler-is-not-prepared", "text-files-are-filtered", "bfloat16-unless-told-no"]


@pytest.mark.parametrize("target", ["diffusers", "pyramid-flow", "sdxl-highsigma"])
def test_each_default_patch_has_an_edit(target):
    patches = Catalog().target(target).patches
    aimed_at = {case.patch for case in EDITS.values() if target_of(case.script) == target}
    assert aimed_at <= patches.keys()
    assert [name for name, patch in patches.items() if not patch.optional and name not in aimed_at] == []


def test_no_two_edits_share_a_name():
    assert [name for name, count in Counter(case.name for case in all_edits()).items() if count > 1] == []


@pytest.mark.parametrize(
    ("change", "result"),
    [
        (below("if a", "d()"), "if a:\n    b()\nd()\nc()"),
        (above("b(", "d()", "e()"), "if a:\n    d()\n    e()\n    b()\nc()"),
        (instead("c("), "if a:\n    b()"),
        (under("while d:", "if a"), "while d:\n    if a:\n        b()\nc()"),
        (swap("b", "d"), "if a:\n    d()\nc()"),
    ],
)
def test_a_change_finds_its_place(change, result):
    assert change("if a:\n    b()\nc()").replace("  # mine", "") == result
    with pytest.raises(LookupError):
        change("x = 1")


@pytest.fixture(scope="module")
def runner(trees_of, tmp_path_factory):
    with runner_of("diffusers", trees_of("diffusers").stock, tmp_path_factory.mktemp("corpus").resolve()) as runner:
        yield runner


@pytest.mark.parametrize("name", HANDFUL)
def test_a_script_that_worked_still_does(runner, tmp_path, name):
    assert try_edit(EDITS[name], runner, tmp_path).failures == []


def test_an_edit_that_does_not_work_before_the_fixes_fails(runner, tmp_path):
    case = EDITS[HANDFUL[0]]._replace(changes=[below("logging_dir =", "1 / 0")])
    (failure,) = try_edit(case, runner, tmp_path).failures
    assert failure.startswith("the run before the fixes does not work: crash at line")
