"""What concerns a real GPU, as far as it can be tested without one."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from diffmend_plugins import resuming
from diffmend_plugins.audit.__main__ import work
from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.worker import Refusal


def test_an_audit_on_a_gpu_that_is_not_there_is_refused(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with pytest.raises(Refusal, match="finds no CUDA GPU; leave --gpu out"):
        work({"on_gpu": True}, print)
    assert not is_gpu_real()


@pytest.fixture
def gpu(monkeypatch):
    """Its random state is a number."""
    gpu = SimpleNamespace(state=7)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda: torch.tensor(gpu.state))
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda state: setattr(gpu, "state", int(state)))
    return gpu


@pytest.mark.parametrize(("shares_the_seed", "state"), [(True, 7), (False, 0)])
def test_a_further_rank_takes_the_main_ones_noise_if_it_shares_its_seed(
    gpu, tmp_path, monkeypatch, shares_the_seed, state
):
    accelerator = Mock(save=torch.save, gradient_accumulation_steps=1)
    loader, folder = torch.utils.data.DataLoader(range(4)), tmp_path / "checkpoint-1"
    folder.mkdir()
    resuming.EpochPosition(accelerator, loader).save([], [], str(folder))

    gpu.state, main_seed = 0, torch.initial_seed() + (not shares_the_seed)
    monkeypatch.setattr(resuming, "broadcast_object_list", lambda own: [own[0], main_seed])
    resuming.EpochPosition(accelerator, loader).load([], str(folder))
    assert gpu.state == state
