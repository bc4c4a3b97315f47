"""The set-up that the regression tests share.

`diffmend pr` writes the definitions that a test imports from here into that test, so each pull request stands alone.
The tests run from the root of upstream's checkout, on a CPU.
"""

import importlib
import sys
from unittest import mock

import torch
from diffusers import AutoencoderKL


def tiny_vae(*args, torch_dtype=torch.float32, **kwargs):
    torch.manual_seed(0)
    return AutoencoderKL(block_out_channels=[8], norm_num_groups=4, mid_block_add_attention=False).to(torch_dtype)


def validator_of(model):
    """Returns the real ModelValidator. Its VAE is tiny, and its text encoders give zeros."""
    sys.modules.setdefault("wandb", mock.MagicMock(__spec__=mock.__spec__))  # only training uses it
    script = importlib.import_module("HighSigma")
    encoder = mock.MagicMock()
    encoder.to.return_value = encoder
    encoder.return_value.__getitem__.return_value = torch.zeros(1, 4, 8)
    encoder.return_value.pooler_output = torch.zeros(1, 8)
    with mock.patch.object(AutoencoderKL, "from_pretrained", tiny_vae):
        return script.ModelValidator(model, tiny_vae(), mock.MagicMock(), mock.MagicMock(), encoder, encoder, "cpu")
