from types import SimpleNamespace
from unittest import mock

import torch
from regression_setup import validator_of


class IdealDenoiser(torch.nn.Module):
    """Predicts the target of the training loss exactly, for one picture."""

    def __init__(self, clean):
        super().__init__()
        self.clean = clean

    def forward(self, noisy, sigma, **conditions):
        alpha = (1 + sigma.float() ** 2) ** -0.5
        target = alpha * (noisy - self.clean) / sigma - (1 - alpha) * self.clean
        return SimpleNamespace(sample=target.to(noisy.dtype))


# Without the fix, it fails with `AssertionError: the sampler does not reach the picture`.
def test_an_ideal_denoiser_gives_its_picture():
    clean = torch.randn(1, 4, 64, 64, generator=torch.Generator().manual_seed(0))
    validator = validator_of(IdealDenoiser(clean))

    with mock.patch.object(validator.default_vae, "decode", wraps=validator.default_vae.decode) as decode:
        validator.generate_sample("a landscape")

    latents = 0.18215 * decode.call_args.args[0].float()
    assert (latents - clean).abs().mean() < 0.02, "the sampler does not reach the picture"
