import numpy
import torch
from regression_setup import load_runner, save_model, tiny_vae


# Without the fix, it fails with `unexpected keyword argument 'float32'`.
def test_a_vae_that_overflows_decodes_in_float32(tmp_path):
    save_model(tmp_path)
    runner, vae = load_runner(tmp_path), tiny_vae().requires_grad_(False)
    vae.decoder.mid_block.resnets[0].conv1.conv.weight.sign_().mul_(60000)
    latents = torch.randn(1, 16, 1, 4, 4).half()
    runner.vae = vae.half().float()
    expected = runner.decode_latent(latents.float())

    runner.vae = vae.half()
    frames = runner.decode_latent(latents, float32=True)

    assert numpy.array_equal(frames[0], expected[0])
    assert runner.vae.dtype == torch.float16
