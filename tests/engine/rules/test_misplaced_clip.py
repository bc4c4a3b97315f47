import pytest

from tests.engine.rules.trainer import SOUND, found

FAULTY = {
    "before backward": (
        SOUND,
        "accelerator.clip_grad_norm_(params, 1.0)",
        "pass",
        "accelerator.backward(loss)",
        "accelerator.clip_grad_norm_(params, 1.0)\n                accelerator.backward(loss)",
    ),
    "after the step": (
        SOUND,
        "accelerator.clip_grad_norm_(params, 1.0)",
        "pass",
        "optimizer.zero_grad()",
        "accelerator.clip_grad_norm_(params, 1.0)\n                optimizer.zero_grad()",
    ),
}
QUIET = {
    "it measures the norm": (
        SOUND,
        "optimizer.zero_grad()",
        'clip_grad_norm_(params, float("inf")); optimizer.zero_grad()',
    ),
    "between two steps": (
        SOUND,
        "accelerator.backward(loss)",
        "accelerator.backward(loss)\n                other_optimizer.step()",
    ),
    "the loop steps first": (
        SOUND,
        "accelerator.backward(loss)",
        "pass",
        "optimizer.zero_grad()",
        "optimizer.zero_grad()\n                accelerator.backward(loss)",
    ),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "clip_grad_norm_" in found("misplaced-clip", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("misplaced-clip", text, swaps) is None
