import torch
from regression_setup import load_runner, save_model


# Without the fix, it fails with `PositiveDefinite()` or `not positive-definite`.
def test_block_noise_has_its_covariance(tmp_path):
    save_model(tmp_path)
    # Whether 1/3 itself fails depends on the processor's rounding. This value fails on all of them.
    runner = load_runner(tmp_path, scheduler_gamma=0.3333335)

    blocks = runner.sample_block_noise(1, 1, 10_000, 2, 2).reshape(-1, 4)

    assert torch.allclose(blocks.T.cov(), torch.eye(4) * 4 / 3 - 1 / 3, atol=0.05)
