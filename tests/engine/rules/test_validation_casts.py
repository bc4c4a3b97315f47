import pytest

from tests.engine.rules.trainer import SOUND, found

FAULTY = {
    "the model itself": (
        SOUND,
        'pipeline.to("cuda")',
        "model.eval().half()",
        "accelerator.unwrap_model(unet)",
        "unet",
        "AdamW(params)",
        "AdamW(unet.parameters())",
    ),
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
    "a batch": (SOUND, "unet(batch)", "unet(batch.half())", "AdamW(params)", "AdamW(unet.parameters())"),
    "in the last epoch": (
        SOUND,
        'pipeline.to("cuda")',
        "pipeline.half()",
        "        validate(accel",
        "        if epoch == args.epochs - 1: validate(accel",
    ),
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
    assert found("validation-casts", text, swaps).startswith(("pipeline.", "model."))


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("validation-casts", text, swaps) is None
