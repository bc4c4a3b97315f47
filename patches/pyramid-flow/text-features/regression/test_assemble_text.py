from argparse import Namespace
from unittest import mock

import torch
from dataset import LengthGroupedVideoTextDataset
from regression_setup import TextEncoder, extract_text, new_accelerator, write_clips
from trainer_misc import train_one_epoch_with_fsdp


# Without the fix, it fails with `KeyError: 'text'`.
def test_features_reach_the_model_through_a_plain_loader(tmp_path):
    annotations = write_clips(tmp_path, count=4)
    extract_text(f"--anno_file {annotations}")
    batches = iter(torch.utils.data.DataLoader(LengthGroupedVideoTextDataset(annotations), batch_size=4))
    dit = torch.nn.Linear(1, 1)
    runner = mock.Mock(dit=dit, return_value=(0 * dit.weight.sum(), {}))
    optimizer, args = torch.optim.AdamW(dit.parameters()), Namespace(gradient_accumulation_steps=1, batch_size=4)

    train_one_epoch_with_fsdp(
        runner,
        None,
        new_accelerator(),
        "bf16",
        batches,
        optimizer,
        None,
        "cpu",
        0,
        start_steps=0,
        args=args,
        iters_per_epoch=1,
    )

    video, text, _ = runner.call_args.args
    assert video.shape == (4, 16, 2, 48, 80)
    assert text["prompt_embeds"].equal(TextEncoder()([f"kite {number}" for number in range(4)], "cpu")[0])
