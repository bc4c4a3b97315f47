from types import SimpleNamespace

import pytest
import torch

from diffmend_plugins.harness import spying
from diffmend_plugins.tracer.capture import Capture


class Denoiser(torch.nn.Linear):
    def forward(self, sample):
        return (super().forward(sample),)


class Vae:
    def encode(self, pixels):
        return (pixels,)


def test_a_gradient_scalers_factor_is_not_taken_for_the_weight_of_the_loss(monkeypatch):
    monkeypatch.setattr(spying, "setattr", monkeypatch.setattr, raising=False)  # so that the spies are taken off again
    model = SimpleNamespace(denoiser=Denoiser, vae=Vae, guide=None, has_squared_error=True)
    model.before_comparing = lambda: None
    model.read = lambda named: SimpleNamespace(latents=named["sample"])
    capture = Capture(model)
    denoiser, scaler = Denoiser(2, 2), torch.amp.GradScaler("cpu", init_scale=1.0)
    denoiser.bias.register_hook(lambda gradient: gradient * torch.inf)
    optimizer = torch.optim.SGD(denoiser.parameters(), lr=0)

    for _ in range(3):
        Vae().encode(torch.ones(1, 2))
        (output,) = denoiser(torch.ones(1, 2))
        scaler.scale(5 * output.square().mean()).backward()
        scaler.step(optimizer)
        scaler.update()

    assert scaler.get_scale() == 1 / 8
    assert [step.weight for step in capture.steps] == pytest.approx([5, 5, 5])
