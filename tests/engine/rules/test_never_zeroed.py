import pytest

from tests.engine.rules.trainer import PLAIN, SOUND, found

FAULTY = {
    "accelerate": (SOUND, "optimizer.zero_grad()", "pass"),
    "torch": (
        PLAIN,
        "optimizer.zero_grad()",
        "optimizer.step()",
        "scaler.step(optimizer)",
        "pass",
        "scaler.unscale_(optimizer)",
        "scaler.get_scale()",
    ),
}
QUIET = {
    "by the model": (SOUND, "optimizer.zero_grad()", "unet.zero_grad()"),
    "by hand": (SOUND, "optimizer.zero_grad()", "params[0].grad = None"),
    "by a function": (SOUND, "optimizer.zero_grad()", "clear(optimizer)"),
    "an optimizer of its own": (SOUND, "optimizer.zero_grad()", "pass", "torch.optim.AdamW", "Lomo"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "optimizer.step()" in found("never-zeroed", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("never-zeroed", text, swaps) is None
