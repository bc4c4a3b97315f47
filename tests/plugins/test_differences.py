"""What the comparison of two runs finds, and what it lets pass."""

from dataclasses import replace

import pytest

from diffmend.patchfile import Catalog
from diffmend_plugins.audit.differences import ASPECTS, Fault, Fed, Outcome, Stop, compare
from diffmend_plugins.audit.discovery import all_checks
from diffmend_plugins.tracer.summary import Summary

SUMMARY = Summary({}, [[0.1], [0.05]], ["a", "b"], ["UNet: in", "UNet: out"], {"VAE in float32"}, {"VAE": (-1, 1)})
FED = Fed(["cat", "dog"], [])


def outcome(fed=FED, faults=None, gaps=(), saved=None, pictures=(), **summary):
    return Outcome([replace(SUMMARY, **summary)], saved or {"out": "1"}, lambda: fed, faults or {}, gaps, pictures)


def other(**changes):
    """With other gradients, as every change to training gives."""
    return outcome(**{"digests": ["a", "c"], **changes})


def aspects_of(found):
    return [(each["aspect"], each["cure"]) for each in found["differences"]]


AFTER = {
    "steps": other(rates=[[0.1]]),
    "trained": other(trained=["UNet: in"]),
    "rates": other(rates=[[0.1], [0]]),
    "dtypes": other(dtypes={"VAE in bfloat16"}),
    "rows": other(fed=Fed(["cat", "cat"], [])),
    "captions": other(fed=Fed(["dog", "cat"], ["cat meets a dog"])),
    "pixels": other(pixels={"VAE": (-3, 1)}),
    "pictures": outcome(pictures=[2]),
    "saved": outcome(saved={"another": "1"}),
    "weights": other(),
}


@pytest.mark.parametrize("aspect", ASPECTS)
def test_each_aspect_is_compared(aspect):
    assert aspects_of(compare(outcome(), AFTER[aspect])) == [(aspect, "")]


def test_one_more_file_does_not_hide_other_values_in_the_first():
    found = compare(outcome(), outcome(saved={"out": "2", "more": "3"}))
    assert aspects_of(found) == [("saved", ""), ("weights", "")]


def test_a_cure_explains_only_its_own_aspects():
    before = outcome(faults={"rate": Fault("too fast", ["rates"])})
    found = compare(before, other(rates=[[0.1], [0.1]], trained=[]))
    assert aspects_of(found) == [("trained", ""), ("rates", "too fast")]


def test_a_fault_that_stays_explains_nothing_and_a_new_one_is_harm():
    faults = {"rate": Fault("too fast", ["rates"])}
    found = compare(outcome(faults=faults), other(rates=[[0], [0]], faults={**faults, "rows": Fault("mispaired", [])}))
    assert (aspects_of(found), found["broken"]) == ([("rates", "")], ["a new fault: mispaired"])


@pytest.mark.parametrize("blind", [{"fed": "no rows"}, {"gaps": ["no rows"]}])
def test_what_cannot_be_read_counts_unless_the_gradients_agree_to_the_bit(blind):
    assert compare(outcome(**blind), other(**blind))["gaps"] == ["no rows"]
    assert compare(outcome(**blind), outcome(**blind))["gaps"] == []


@pytest.mark.parametrize(
    ("before", "after", "key"),
    [
        (outcome(), Stop("a crash", True), "broken"),
        (outcome(), Stop("it does not start", False), "broken"),
        (Stop("a crash", True), outcome(faults={"rows": Fault("mispaired", [])}), "broken"),
        (Stop("a crash", True), Stop("a crash", True), "gaps"),
        (Stop("a library is missing", False), outcome(), "gaps"),
        (Stop("a crash", True), outcome(), None),
    ],
)
def test_a_run_that_does_not_end(before, after, key):
    found = compare(before, after)
    assert [each for each in ("broken", "gaps") if found[each]] == ([key] if key else [])


def test_patches_and_checks_use_the_words_of_the_comparison():
    catalog = Catalog()
    words = {word for check in all_checks() for word in check.explains}
    for name in catalog.names:
        for patch in catalog.target(name).patches.values():
            words.update(word for line in patch.changes for word in line.text.partition(" when ")[0].split())
    assert words <= ASPECTS.keys()
