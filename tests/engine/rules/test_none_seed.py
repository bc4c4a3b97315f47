import pytest

from tests.engine.rules.trainer import SOUND, found

FAULTY = {
    "in a helper": (
        SOUND,
        "None if args.seed is None else torch.Generator().manual_seed(",
        "seeded(",
        "def main",
        "def seeded(seed):\n    return torch.Generator().manual_seed(seed)\ndef main",
    ),
    "no test": (SOUND, "None if args.seed is None else ", ""),
    "with the rank": (SOUND, "None if args.seed is None else ", "", "(args.seed)", "(args.seed + rank)"),
    "no default at all": (
        SOUND,
        "None if args.seed is None else ",
        "",
        '"--seed", type=int, default=None',
        '"--seed"',
    ),
}
QUIET = {
    "tested by another name": (
        SOUND,
        "generator = None if args.seed is None else",
        "is_free = args.seed is None\n    generator = None if is_free else",
    ),
    "refused by the parser": (
        SOUND,
        "None if args.seed is None else ",
        "",
        "    unet = load()",
        "    if args.seed is None:\n        parser.error(why)\n    unet = load()",
    ),
    "a default": (
        SOUND,
        "None if args.seed is None else ",
        "",
        '"--seed", type=int, default=None',
        '"--seed", default=0',
    ),
    "required": (
        SOUND,
        "None if args.seed is None else ",
        "",
        '"--seed", type=int, default=None',
        '"--seed", required=True',
    ),
    "filled in": (
        SOUND,
        "None if args.seed is None else ",
        "",
        "    unet = load()",
        "    args.seed = args.seed or 1\n    unet = load()",
    ),
    "checked at the start": (
        SOUND,
        "None if args.seed is None else ",
        "",
        "    unet = load()",
        "    assert args.seed is not None\n    unet = load()",
    ),
    "never called": (
        SOUND,
        "None if args.seed is None else ",
        "",
        "validate(accelerator.unwrap_model(unet), weight_dtype, args)",
        "pass",
    ),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "manual_seed" in found("none-seed", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("none-seed", text, swaps) is None
