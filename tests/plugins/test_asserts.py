"""A proof must not pass on what was never measured."""

import pytest

from diffmend_plugins.audit.cells import unjudged
from tests.upstream.diffusers_examples.asserts import assert_no

OF_STEPS = {**unjudged("ok", "ok"), "rows": 10}
OF_A_JOB = unjudged("ok", "ok")


def test_another_kind_of_fault_does_not_count():
    assert_no({**OF_STEPS, "state": "fault", "misweighted": 4}, "mispaired")
    assert_no({**OF_A_JOB, "state": "fault", "stuck": True}, "other_weights")


@pytest.mark.parametrize(
    "cell",
    [
        {**OF_STEPS, "state": "fault", "mispaired": 4},
        {**OF_STEPS, "state": "fault", "gaps": ["the captions could not be read"]},
        unjudged("not-measured", "not measured"),
        unjudged("crash", "ValueError"),
        OF_A_JOB,
    ],
)
def test_a_fault_or_a_lack_of_measurement_fails(cell):
    with pytest.raises(AssertionError):
        assert_no(cell, "mispaired")
