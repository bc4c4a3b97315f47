import pytest

from tests.engine.rules.trainer import PLAIN, found

FAULTY = {
    "no unscale": (PLAIN, "scaler.unscale_(optimizer)", "pass"),
}
QUIET = {
    "the limit is scaled": (PLAIN, "scaler.unscale_(optimizer)", "pass", "1.0)", "scaler.get_scale())"),
    "the loss is not scaled": (
        PLAIN,
        "scaler.unscale_(optimizer)",
        "pass",
        "scaler.scale(model(batch))",
        "model(batch)",
    ),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "clip_grad_norm_" in found("scaled-clip", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("scaled-clip", text, swaps) is None
