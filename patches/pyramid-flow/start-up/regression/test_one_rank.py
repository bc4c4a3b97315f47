from unittest import mock

import torch
from regression_setup import TEXT_EXTRACTOR, TextEncoder, run_script, write_clips


# Without the fix, it fails with `AttributeError: 'Namespace' object has no attribute 'rank'`.
def test_the_extractor_runs_without_torchrun(tmp_path):
    annotations = write_clips(tmp_path, count=2)

    with mock.patch("pyramid_dit.FluxTextEncoderWithMask", TextEncoder):
        run_script(TEXT_EXTRACTOR, f"--anno_file {annotations}")

    assert torch.load(tmp_path / "text1.pt")["prompt_embed"].equal(TextEncoder()(["kite 1"], "cpu")[0])
