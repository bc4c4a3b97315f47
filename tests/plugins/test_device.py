"""The pretend GPU refuses what CUDA refuses, and the float32 helpers work on it under CPU offload."""

import pytest
import torch
from diffusers import StableDiffusionXLPipeline

from diffmend_plugins.harness.device import DEVICE, PretendDevice
from diffmend_plugins.tiny.sdxl import save_pipeline
from diffmend_plugins.vae import decode_float32, float32_validation


@pytest.fixture(autouse=True)
def _device():
    with PretendDevice():
        yield


@pytest.mark.parametrize(
    "mistake",
    [
        lambda here, there: here + there,
        lambda here, there: there[1:].view(-1) * here[1:],
        lambda here, there: torch.cat([there, here]),
        lambda here, there: torch.nn.Linear(3, 3)(there),
        lambda here, there: torch.nn.Linear(3, 3).to(device="cuda")(here),
        lambda here, there: here[there.long()],
        lambda here, there: torch.zeros_like(there) + there.cpu(),
        lambda here, there: torch.equal(here, there),
        lambda here, there: there.numpy(),
        lambda here, there: torch.vmap(lambda row: row * here)(there.expand(2, 3)),
    ],
)
def test_a_mistake_is_refused(mistake):
    with pytest.raises((RuntimeError, TypeError), match=r"same device|can't convert cuda"):
        mistake(torch.ones(3), torch.ones(3, device="cuda"))


def test_what_cuda_allows_is_allowed():
    here = torch.ones(3)
    there = here.to("cuda")
    there[torch.tensor([0])] = 2 * there[torch.tensor([1])] * torch.tensor(2.0)
    there[1:] = here[1:]
    assert (here.tolist(), there.cpu().numpy().tolist()) == ([1, 1, 1], [4, 1, 1])
    assert (here.copy_(there).device, here.to(there).device) == (torch.device("cpu"), DEVICE)
    layer = torch.nn.Linear(3, 1).cuda()
    layer(there).backward()
    torch.optim.AdamW(layer.parameters()).step()
    assert layer.weight.grad.device == DEVICE


@pytest.mark.parametrize("offload", ["enable_model_cpu_offload", "enable_sequential_cpu_offload"])
def test_an_offloaded_vae_decodes_in_float32_and_stays_as_it_was(tmp_path, offload):
    save_pipeline(tmp_path)
    plain, offloaded = (
        StableDiffusionXLPipeline.from_pretrained(tmp_path, torch_dtype=torch.float16) for _ in range(2)
    )
    plain.to(DEVICE)
    getattr(offloaded, offload)(device=DEVICE)

    def images(pipeline):
        with torch.autocast("cpu", torch.float16), float32_validation(pipeline):
            options = {"num_inference_steps": 1, "generator": torch.Generator().manual_seed(0), "output_type": "pt"}
            drawn = pipeline("a", **options).images
        return drawn, decode_float32(pipeline.vae, torch.ones(1, 4, 4, 4))

    expected = images(plain)
    assert expected[0].std() > 0.001
    for _ in range(2):
        assert all(map(torch.equal, images(offloaded), expected))
        assert {each.dtype for each in offloaded.vae.parameters()} == {torch.float16}


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_loaders_worker_cannot_use_it():
    def first_batch(rows):
        loader = torch.utils.data.DataLoader(rows, num_workers=1, collate_fn=sum, multiprocessing_context="fork")
        return next(iter(loader))

    assert first_batch([torch.ones(2)]).tolist() == [1, 1]
    with pytest.raises(RuntimeError, match="Cannot re-initialize CUDA"):
        first_batch([torch.ones(2, device="cuda")])
