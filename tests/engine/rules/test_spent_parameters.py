import pytest

from tests.engine.rules.trainer import PLAIN, SOUND, found

FAULTY = {
    "in a helper": (
        SOUND,
        "list(unet.parameters())",
        "unet.parameters()",
        "accelerator.clip_grad_norm_(params, 1.0)",
        "clip(params)",
        "def main",
        "def clip(some):\n    clip_grad_norm_(some, 1)\ndef main",
    ),
    "parameters": (SOUND, "list(unet.parameters())", "unet.parameters()"),
    "chain": (SOUND, "list(unet.parameters())", "itertools.chain(a, b)"),
    "filter": (SOUND, "list(unet.parameters())", "filter(f, a) if x else (p for p in a)"),
    "under another name": (
        SOUND,
        "list(unet.parameters())",
        "unet.parameters()",
        "accelerator.clip_grad_norm_(params, 1.0)",
        "clipped = params\n                accelerator.clip_grad_norm_(clipped, 1.0)",
    ),
    "an attribute": (PLAIN, "list(model.parameters())", "model.parameters()"),
}
QUIET = {
    "a method of the file": (
        SOUND,
        "list(unet.parameters())",
        "unet.parameters()",
        "def main",
        "def parameters(self): ...\ndef main",
    ),
    "made anew": (
        SOUND,
        "list(unet.parameters())",
        "unet.parameters()",
        "accelerator.clip_grad_norm_(params, 1.0)",
        "params = unet.parameters()\n                accelerator.clip_grad_norm_(params, 1.0)",
    ),
    "given directly": (
        SOUND,
        "list(unet.parameters())",
        "unet.parameters()",
        "accelerator.clip_grad_norm_(params, 1.0)",
        "accelerator.clip_grad_norm_(unet.parameters(), 1.0)",
    ),
    "made a list later": (SOUND, "list(unet.parameters())", "unet.parameters()\n    params = list(params)"),
    "a list comprehension": (SOUND, "list(unet.parameters())", "[p for p in unet.parameters()]"),
    "from a function": (SOUND, "list(unet.parameters())", "trainable(unet)"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "clip_grad_norm_" in found("spent-parameters", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("spent-parameters", text, swaps) is None
