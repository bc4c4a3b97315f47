"""What the proofs of diffusers' scripts share: how one fails on the stock script, and what it asks of a cell."""

import ast

import pytest

from diffmend_plugins.audit.checks import JOB, STEPS
from diffmend_plugins.audit.discovery import all_checks

UNSCALE = "Attempting to unscale FP16 gradients"
WEIGHTS_ELSEWHERE = (
    r"at least two devices.*\(in conv[23]d\)|and weight type \(torch.FloatTensor\)"  # pretend GPU, or CUDA
)


def fails(match, error="AssertionError", **options):
    return pytest.mark.fails_on_stock(error, match, **options)


def assert_no(cell, *kinds):
    """The run ended, every check could judge it, and those of these kinds found nothing."""
    assert cell["state"] in ("ok", "fault"), cell["text"]
    assert not any(cell[kind] for kind in kinds), cell["text"]
    assert cell["gaps"] == [], cell["text"]
    scenario = STEPS if cell["rows"] else JOB
    judging = {check.field for check in all_checks() if scenario in check.judges}
    assert judging.issuperset(kinds), f"{set(kinds) - judging} is not measured in a scenario of the kind {scenario!r}"


def assert_each_import_is_used(script):
    """Upstream's linter refuses a name that a fix has left without a use."""
    imported, used = set(), set()
    for node in ast.walk(ast.parse(script.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            imported.update(alias.asname or alias.name for alias in node.names)
        elif isinstance(node, ast.Name):
            used.add(node.id)
    assert imported - used == set()
