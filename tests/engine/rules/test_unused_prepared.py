import pytest

from tests.engine.rules.trainer import SOUND, found

FAULTY = {
    "the loader is dropped": (
        SOUND,
        "    loader = accelerator.prepare(loader)\n",
        "    _ = accelerator.prepare(loader)\n",
    ),
    "the loader has another name": (
        SOUND,
        "    loader = accelerator.prepare(loader)\n",
        "    shared = accelerator.prepare(loader)\n",
    ),
    "the model has another name": (
        SOUND,
        "unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
        "wrapped, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
    ),
    "only its layers are prepared": (
        SOUND,
        "unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
        "layers, optimizer, scheduler = accelerator.prepare(layers, optimizer, scheduler)",
        "accumulate(unet)",
        "accumulate(layers)",
    ),
    "it is unwrapped": (
        SOUND,
        "unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
        "unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)\n    unet = unet.module",
    ),
}
QUIET = {
    "the new names are used": (
        SOUND,
        "unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
        "wrapped, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
        "unet(batch)",
        "wrapped(batch)",
        "    loader = accelerator.prepare(loader)\n",
        "    shared = accelerator.prepare(loader)\n",
        "enumerate(loader)",
        "enumerate(shared)",
    ),
    "a function runs it": (SOUND, "unet(batch)", "loss_of(unet, batch)"),
    "a method runs it": (SOUND, "unet(batch)", "unet.loss(batch)"),
    "it shares the gradients itself": (
        SOUND,
        "unet, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
        "wrapped, optimizer, scheduler = accelerator.prepare(unet, optimizer, scheduler)",
        "accelerator.clip_grad_norm_(params, 1.0)",
        "dist.all_reduce(grads)",
    ),
    "it is unwrapped at the end": (SOUND, '    print("done")', "    unet = accelerator.unwrap_model(unet)"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert " " in found("unused-prepared", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("unused-prepared", text, swaps) is None
