"""What the proofs on older releases watch. It runs in a forked process."""

import sys

import diffusers
import torch
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution

from diffmend_plugins.audit.forked import train
from diffmend_plugins.harness.cpu import autocast_like_cuda, normalise_like_cuda
from diffmend_plugins.harness.spying import after, around


def scale_and_shift(script, flags, scratch):
    """What takes the VAE's first latent to the one that gets the noise: `(latent - shift) * scale`."""
    drawn, noised = [], []
    after(DiagonalGaussianDistribution, "sample", lambda latent, _: drawn.append(latent))
    after(torch, "randn_like", lambda _, latent: noised.append(latent))
    train(script, flags, scratch)
    before, behind = (each[0].cpu().double().flatten() for each in (drawn, noised))
    scale = behind.std() / before.std()
    return float(scale), float(before.mean() - behind.mean() / scale)


def timesteps(script, flags, scratch):
    """With every uniform draw at a quarter."""
    seen = []

    def forward(real, *args, **kwargs):
        seen.extend(kwargs["timestep"].tolist())
        return real(*args, **kwargs)

    around(torch, "rand", lambda real, *args, **kwargs: real(*args, **kwargs).fill_(0.25))
    around(diffusers.SD3Transformer2DModel, "forward", forward)
    train(script, flags, scratch)
    return seen


def dtypes_in_validation(script, flags, scratch):
    """Those of the text encoders, once the first validation's pipeline is on the device. The run ends there."""
    seen = set()

    def note(pipeline, *_):
        seen.update([pipeline.text_encoder.dtype, pipeline.text_encoder_2.dtype])
        sys.exit()

    after(diffusers.DiffusionPipeline, "to", note)
    autocast_like_cuda()
    normalise_like_cuda()
    train(script, flags, scratch)
    return seen


def rows_that_padding_changes(script, flags, scratch):
    """For each row, whether its prediction differs from that of the row alone, without padding."""
    changed = []

    def forward(real, model, **given):
        output = real(model, **given)
        texts, mask = given["encoder_hidden_states"], given.get("encoder_hidden_states_mask")
        lengths = [texts.shape[1]] * len(texts) if mask is None else mask.sum(1).tolist()
        for row, length in enumerate(lengths):
            alone = {name: given[name][row : row + 1] for name in ("hidden_states", "timestep", "img_shapes")}
            if "txt_seq_lens" in given:  # which later releases work out from the mask
                alone["txt_seq_lens"] = [length]
            right = real(model, **alone, encoder_hidden_states=texts[row : row + 1, :length], return_dict=False)
            changed.append(not torch.allclose(output[0][row], right[0][0], atol=1e-5))
        return output

    around(diffusers.QwenImageTransformer2DModel, "forward", forward)
    train(script, flags, scratch)
    return changed
