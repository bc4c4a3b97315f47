import pytest

from tests.engine.rules.trainer import SOUND, found

FAULTY = {
    "split": (
        SOUND,
        "from_checkpoint",
        'from_checkpoint.split("/")[-1]',
        "load_state(path)",
        "load_state(out_dir / path)",
    ),
    "basename": (
        SOUND,
        "path = args.resume_from_checkpoint",
        "path = os.path.basename(args.resume_from_checkpoint)",
        "load_state(path)",
        "load_state(os.path.join(args.output_dir, path))",
    ),
    "a path object": (
        SOUND,
        "path = args.resume_from_checkpoint",
        "path = Path(args.resume_from_checkpoint).name",
        "load_state(path)",
        "load_state(out_dir / path)",
    ),
    "torch loads it": (
        SOUND,
        "path = args.resume_from_checkpoint",
        "path = os.path.basename(args.resume_from_checkpoint)",
        "accelerator.load_state(path)",
        'torch.load(f"{run_dir}/{path}/model.pt")',
    ),
}
QUIET = {
    "the name gives only the step": (
        SOUND,
        "path = args.resume_from_checkpoint",
        "path = os.path.basename(args.resume_from_checkpoint)",
        "load_state(path)",
        "load_state(args.resume_from_checkpoint)",
    ),
    "its own folder": (
        SOUND,
        "path = args.resume_from_checkpoint",
        "path = os.path.basename(args.resume_from_checkpoint)",
        "load_state(path)",
        "load_state(os.path.join(os.path.dirname(args.resume_from_checkpoint), path))",
    ),
    "the flag is a name": (SOUND, "load_state(path)", "load_state(os.path.join(args.output_dir, path))"),
    "the latest": (
        SOUND,
        "path = args.resume_from_checkpoint",
        "path = os.path.basename(max(found))",
        "load_state(path)",
        "load_state(os.path.join(args.output_dir, path))",
    ),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "load" in found("resume-folder", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("resume-folder", text, swaps) is None
