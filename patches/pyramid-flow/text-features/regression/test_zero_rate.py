from argparse import Namespace
from contextlib import nullcontext
from unittest import mock

import torch
from regression_setup import TextEncoder, load_runner, save_model


# Without the fix, it fails with `AssertionError: a caption is dropped`.
def test_a_draw_of_zero_drops_nothing_at_a_rate_of_zero(tmp_path):
    save_model(tmp_path)
    runner = load_runner(tmp_path, video_sync_group=1)
    runner.cfg_rate, runner.load_text_encoder, runner.text_encoder = 0, True, mock.Mock(wraps=TextEncoder())

    with mock.patch("torch.rand", torch.zeros):
        runner(torch.randn(4, 16, 1, 16, 16), ["a kite"] * 4, accelerator=Namespace(autocast=nullcontext))

    assert runner.text_encoder.call_args.args[0] == ["a kite"] * 4, "a caption is dropped"
