from argparse import Namespace
from unittest import mock

import torch
from regression_setup import new_accelerator
from trainer_misc import train_one_epoch_with_fsdp


# Without the fix, it fails with `AssertionError: the spike is applied`.
def test_a_spike_in_the_first_micro_batch_is_skipped(monkeypatch):
    monkeypatch.setattr("builtins.print", mock.Mock())  # the trainer's own takes `force`
    accelerator, dit = new_accelerator(gradient_accumulation_steps=2), torch.nn.Linear(1, 1)
    torch.nn.init.ones_(dit.weight)
    dit, optimizer = accelerator.prepare(dit, torch.optim.AdamW(dit.parameters()))
    runner = mock.Mock(dit=dit, side_effect=[(loss * dit.weight.sum(), {}) for loss in (10, 0.5)])
    batches = iter([{"video": torch.zeros(1), "text": ["a kite"], "identifier": ["video"]}] * 2)
    args = Namespace(gradient_accumulation_steps=2, batch_size=1)

    log = train_one_epoch_with_fsdp(
        runner,
        None,
        accelerator,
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

    assert dit.weight == 1, "the spike is applied"
    assert log["loss"] == 5.25
