import json

from regression_setup import save_model, train, write_clips


# Without the fix, it fails with `AssertionError: the first step has another rate`.
def test_the_warm_up_starts_at_its_rate(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)

    train(tmp_path, "--clip_grad 1 --epochs 2 --warmup_steps 2 --warmup_lr 2e-5")

    first_step = json.loads((tmp_path / "out/log.txt").read_text().splitlines()[0])
    assert first_step["train_lr"] == 2e-5, "the first step has another rate"
