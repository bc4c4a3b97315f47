import pytest

from tests.engine.rules.trainer import PLAIN, SOUND, found

FAULTY = {
    "as a generator": (
        SOUND,
        "None if args.seed is None else torch.Generator().manual_seed(args.seed)",
        "torch.manual_seed(0)",
    ),
    "set_seed": (
        SOUND,
        "None if args.seed is None else torch.Generator().manual_seed(args.seed)",
        "set_seed(args.seed)",
    ),
    "in a method": (PLAIN, "        draw()", "        torch.manual_seed(42)"),
    "through a parameter": (
        PLAIN,
        "self.sample()",
        "self.sample(7)",
        "sample(self)",
        "sample(self, seed)",
        "        draw()",
        "        torch.manual_seed(seed)",
    ),
}
QUIET = {
    "before the training": (SOUND, "    unet = load()", "    torch.manual_seed(0)\n    unet = load()"),
    "after it": (SOUND, '    print("done")', "    torch.manual_seed(0)"),
    "forked": (PLAIN, "        draw()", "        with torch.random.fork_rng():\n            torch.manual_seed(42)"),
    "a seed for each epoch": (
        PLAIN,
        "self.sample()",
        "self.sample(epoch)",
        "sample(self)",
        "sample(self, number)",
        "        draw()",
        "        torch.manual_seed(number)",
    ),
    "a generator of its own": (PLAIN, "        draw()", "        generator.manual_seed(42)"),
    "a fallback that is not reached": (
        PLAIN,
        "self.sample()",
        "self.sample(own)",
        "sample(self)",
        "sample(self, generator=None)",
        "        draw()",
        "        if generator is None:\n            torch.manual_seed(1)",
    ),
    "each fold starts anew": (
        PLAIN,
        "        for epoch in range(epochs):",
        "        for fold in range(5):\n            torch.manual_seed(0)\n            optimizer = torch.optim.SGD(self.params)",
    ),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "seed" in found("validation-reseeds", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("validation-reseeds", text, swaps) is None
