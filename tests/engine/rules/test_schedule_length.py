import pytest

from tests.engine.rules.trainer import PLAIN, SOUND, found

FAULTY = {
    "times accumulation": (
        SOUND,
        "args.max_train_steps * accelerator.num_processes",
        "args.max_train_steps * accelerator.num_processes * args.gradient_accumulation_steps",
    ),
    "without the ranks": (SOUND, "args.max_train_steps * accelerator.num_processes", "args.max_train_steps"),
    "before the loader is split": (
        SOUND,
        "    loader = accelerator.prepare(loader)\n",
        "",
        "    path = args",
        "    loader = accelerator.prepare(loader)\n    path = args",
    ),
    "not prepared, and stepped at each batch": (
        SOUND,
        "unet, optimizer, scheduler",
        "unet, optimizer",
        "args.max_train_steps * accelerator.num_processes",
        "args.max_train_steps",
    ),
    "batches for updates": (PLAIN, " // accumulation", ""),
}
QUIET = {
    "constant": (
        SOUND,
        "args.max_train_steps * accelerator.num_processes",
        "args.max_train_steps",
        "(args.lr_scheduler",
        '("constant_with_warmup"',
    ),
    "split batches": (
        SOUND,
        "args.max_train_steps * accelerator.num_processes",
        "args.max_train_steps",
        "Accelerator(",
        "Accelerator(split_batches=True, ",
    ),
    "not prepared, and sized for each batch": (
        SOUND,
        "unet, optimizer, scheduler",
        "unet, optimizer",
        "args.max_train_steps * accelerator.num_processes",
        "args.max_train_steps * args.gradient_accumulation_steps",
    ),
    "the split is allowed for": (
        SOUND,
        "    loader = accelerator.prepare(loader)\n",
        "",
        "    path = args",
        "    loader = accelerator.prepare(loader)\n    path = args",
        "len(loader) //",
        "len(loader) // accelerator.num_processes //",
    ),
    "the steps have a default": (
        SOUND,
        "    loader = accelerator.prepare(loader)\n",
        "",
        "    path = args",
        "    loader = accelerator.prepare(loader)\n    path = args",
        'steps", type=int, default=None',
        'steps", type=int, default=500',
    ),
    "a length for each case": (
        SOUND,
        "    loader = accelerator.prepare(loader)\n",
        "",
        "    path = args",
        "    loader = accelerator.prepare(loader)\n    path = args",
        "args.max_train_steps * accelerator.num_processes",
        "args.max_train_steps if by_epochs else args.max_train_steps * accelerator.num_processes",
    ),
    "stepped once an epoch": (
        PLAIN,
        " * len(loader) // accumulation",
        "",
        "                    scheduler.step()\n",
        "",
        "self.sample()\n",
        "scheduler.step()\n",
    ),
    "stepped and sized by batches": (
        PLAIN,
        " // accumulation",
        "",
        "                    scheduler.step()\n",
        "",
        "                if step",
        "                scheduler.step()\n                if step",
    ),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "scheduler = " in found("schedule-length", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("schedule-length", text, swaps) is None


@pytest.mark.parametrize(
    ("ranks", "kind", "is_met"), [(2, "cosine", True), (1, "cosine", False), (2, "constant", False)]
)
def test_it_says_which_runs_meet_it(ranks, kind, is_met):
    _, *swaps = FAULTY["without the ranks"]
    assert bool(found("schedule-length", SOUND, swaps, ranks=ranks, lr_scheduler=kind, max_train_steps=9)) == is_met
