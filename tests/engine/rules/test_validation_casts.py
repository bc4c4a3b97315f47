import pytest

from tests.engine.rules.trainer import SOUND, found

FAULTY = {
    "to": (SOUND, 'pipeline.to("cuda")', 'pipeline.to("cuda", dtype=dtype)'),
    "half": (SOUND, 'pipeline.to("cuda")', "pipeline.half()"),
    "a LoRA in float32": (
        SOUND,
        'pipeline.to("cuda")',
        'pipeline.to("cuda", dtype=dtype)',
        "unet = load()",
        "unet = load()\n    unet.to(weight_dtype)\n    cast_training_params(unet)",
    ),
}
QUIET = {
    "it trains in that dtype": (
        SOUND,
        'pipeline.to("cuda")',
        'pipeline.to("cuda", dtype=dtype)',
        "unet = load()",
        "unet = load()\n    unet.to(weight_dtype)",
    ),
    "a copy": (
        SOUND,
        'pipeline.to("cuda")',
        'pipeline.to("cuda", dtype=dtype)',
        "unet=model",
        "unet=copy.deepcopy(model)",
    ),
    "another model": (SOUND, 'pipeline.to("cuda")', 'pipeline.to("cuda", dtype=dtype)', "unet=model", "vae=vae"),
    "after the training": (
        SOUND,
        'pipeline.to("cuda")',
        'pipeline.to("cuda", dtype=dtype)',
        "        validate(accel",
        "    validate(accel",
    ),
    "to float32": (SOUND, 'pipeline.to("cuda")', "pipeline.to(torch.float32)"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "pipeline." in found("validation-casts", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("validation-casts", text, swaps) is None
