import copy
import logging
import re
from types import SimpleNamespace

import diffusers
import pytest
import torch
from PIL import Image

from diffmend_plugins import vae_selftest
from diffmend_plugins.tiny import qwen_image
from diffmend_plugins.tiny.sdxl import make_overflow, save_pipeline, tiny_vae
from diffmend_plugins.vae import (
    decode_float32,
    describe_tensor,
    float32_validation,
    image_health,
    keep_from_autocast,
    validation_with,
)
from diffmend_plugins.vae_selftest import known_picture


@pytest.fixture(autouse=True)
def _seed():
    torch.manual_seed(0)


def taesd():
    sizes = {f"{half}_block_out_channels": (8,) * 4 for half in ("encoder", "decoder")}
    vae = diffusers.AutoencoderTiny(**sizes, num_encoder_blocks=(1,) * 4, num_decoder_blocks=(1,) * 4)
    vae.decoder.layers[-1].weight.data *= 50  # untrained, it would decode everything to black
    vae.decoder.layers[-1].bias.data.fill_(0.5)
    return vae


def agrees(pipeline, unpack=lambda latents: latents, **inputs):
    """The pipeline's own images, against the plugin's decode of the pipeline's own latents."""
    pipeline.set_progress_bar_config(disable=True)

    def run(output_type):
        return pipeline(
            **inputs, num_inference_steps=1, generator=torch.Generator().manual_seed(0), output_type=output_type
        )[0]

    pixels, own = decode_float32(pipeline.vae, unpack(run("latent"))), run("pt")
    assert own.std() > 0.001
    torch.testing.assert_close((pixels.reshape(own.shape) + 1) / 2, own, rtol=0, atol=1e-4)


def without_text(kind, **parts):
    names = [name for name in kind._get_signature_keys(kind)[0] if name not in parts]
    return kind(**dict.fromkeys(names), **parts)


@pytest.fixture(scope="module")
def sdxl_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sdxl")
    save_pipeline(folder)
    return folder


@pytest.fixture
def sdxl(sdxl_folder):
    return diffusers.StableDiffusionXLPipeline.from_pretrained(sdxl_folder)


@pytest.mark.parametrize("make", [tiny_vae, taesd])
def test_agrees_with_sd(make):
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [8]}
    unet = diffusers.UNet2DConditionModel(sample_size=4, norm_num_groups=4, cross_attention_dim=8, **blocks)
    pipeline = without_text(
        diffusers.StableDiffusionPipeline,
        vae=make(),
        unet=unet,
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
    )
    agrees(pipeline, prompt_embeds=torch.randn(2, 3, 8), guidance_scale=1)


@pytest.mark.parametrize(
    "statistics", [{}, {"latents_mean": [1.0, -2.0, 0.5, 3.0], "latents_std": [0.5, 2.0, 3.0, 1.5]}]
)
def test_agrees_with_sdxl(sdxl, statistics):
    sdxl.vae = tiny_vae(scaling_factor=0.5, **statistics)
    agrees(sdxl, prompt="a")


def test_agrees_with_sd3():
    sizes = {
        "joint_attention_dim": 8,
        "caption_projection_dim": 8,
        "pooled_projection_dim": 8,
        "in_channels": 4,
        "out_channels": 4,
    }
    transformer = diffusers.SD3Transformer2DModel(
        sample_size=4, num_layers=1, attention_head_dim=8, num_attention_heads=1, **sizes
    )
    parts = {
        "vae": tiny_vae(scaling_factor=1.5, shift_factor=0.6),
        "scheduler": diffusers.FlowMatchEulerDiscreteScheduler(),
    }
    pipeline = without_text(diffusers.StableDiffusion3Pipeline, transformer=transformer, **parts)
    agrees(pipeline, prompt_embeds=torch.randn(1, 3, 8), pooled_prompt_embeds=torch.randn(1, 8), guidance_scale=1)


def test_agrees_with_qwen_image(tmp_path):
    qwen_image.save_pipeline(tmp_path)
    pipeline = diffusers.QwenImagePipeline.from_pretrained(tmp_path)
    pipeline.vae.register_to_config(latents_mean=[1.0, -2.0, 0.5, 3.0], latents_std=[0.5, 2.0, 3.0, 1.5])
    agrees(pipeline, lambda latents: pipeline._unpack_latents(latents, 16, 16, 4), prompt="a", height=16, width=16)


def test_agrees_with_ltx_whose_statistics_are_buffers():
    sizes = {"block_out_channels": (8,) * 4, "decoder_block_out_channels": (8,) * 4, "layers_per_block": (1,) * 5}
    vae = diffusers.AutoencoderKLLTXVideo(
        latent_channels=4, decoder_layers_per_block=(1,) * 5, patch_size=1, scaling_factor=0.7, **sizes
    )
    vae.latents_mean.normal_()
    vae.latents_std.uniform_(0.5, 2)
    latents = torch.randn(1, 4, 2, 2, 2)
    own = vae.decode(
        diffusers.LTXPipeline._denormalize_latents(latents, vae.latents_mean, vae.latents_std, 0.7)
    ).sample
    torch.testing.assert_close(decode_float32(vae, latents), own.clamp(-1, 1), rtol=0, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("stage", [None, "before the decode", "after the decode"])
def test_the_vae_and_the_latents_are_as_before(dtype, stage):
    vae = make_overflow(tiny_vae()).to(dtype)
    vae.decoder.conv_norm_out.float()  # a mixed VAE must come back mixed
    latents = torch.randn(3, 4, 4, 4).to(dtype).requires_grad_()
    if stage:
        (latents if "before" in stage else vae.decoder.conv_out.bias).data.view(-1)[-1] = torch.inf
    before = copy.deepcopy((vae.state_dict(), latents))
    with torch.autocast("cpu", torch.float16):
        if stage:
            with pytest.raises(ValueError, match=f"non-finite {stage}"):
                decode_float32(vae, latents)
        else:
            pixels = decode_float32(vae, latents)
    torch.testing.assert_close((vae.state_dict(), latents), before, rtol=0, atol=0)
    if not stage:
        exact = copy.deepcopy(vae).float().decode(latents.float() / vae.config.scaling_factor).sample
        torch.testing.assert_close(pixels, exact.clamp(-1, 1), rtol=0, atol=1e-4)
        assert not pixels.requires_grad


@pytest.mark.parametrize("shape", [[1, 16, 4, 4], [4, 4, 4], [1, 4, 1, 4, 4], [0, 4, 4, 4]])
def test_a_wrong_shape_names_both(shape):
    with pytest.raises(ValueError, match=re.escape(f"[B, 4, H, W], but got {shape}")):
        decode_float32(tiny_vae(), torch.ones(shape))


def test_statistics_are_logged_on_both_sides(caplog):
    assert (
        describe_tensor(torch.tensor([1.0, 3.0, torch.nan]))
        == "shape (3,), torch.float32, range [1, 3], mean 2, 1 non-finite"
    )
    with caplog.at_level(logging.INFO):
        pixels = decode_float32(tiny_vae(), torch.full((1, 4, 2, 2), torch.nan).half(), strict=False)
    assert (
        "shape (1, 4, 2, 2), torch.float16, range [nan, nan], mean nan, 16 non-finite. After it: shape (1, 3, 16, 16)"
        in caplog.text
    )
    assert "BROKEN IMAGE 0 is non-finite" in caplog.text
    assert (pixels == -1).all()


def test_health():
    picture = known_picture(256)
    red = torch.tensor([1.0, -1.0, -1.0]).view(3, 1, 1).expand(3, 64, 64)
    images = {
        "ok": [
            picture,
            picture + 0.2 * torch.randn_like(picture),
            torch.stack([picture] * 2, 1),
            torch.randn(3, 64, 64),  # which could as well be gravel
        ],
        "non-finite": [picture.index_fill(1, torch.tensor(5), torch.inf), picture * torch.nan],
        "blank": [-torch.ones(3, 8, 8), red, 0.001 * picture],
    }
    for health, examples in images.items():
        assert [image_health(image) for image in examples] == [health] * len(examples)


@pytest.mark.parametrize("make", [lambda: tiny_vae(scaling_factor=0.13025).half(), taesd])
def test_validating_with_another_vae(sdxl, make):
    other = make()

    def run(output_type):
        return sdxl(
            "a", num_inference_steps=1, generator=torch.Generator().manual_seed(0), output_type=output_type
        ).images

    own = run("pt")
    with validation_with(sdxl, other):
        images = run("pt")
    torch.testing.assert_close(images, (decode_float32(other, run("latent")) + 1) / 2, rtol=0, atol=1e-3)
    assert torch.equal(run("pt"), own)


def test_validation_leaves_the_vae_as_it_was_after_an_error():
    vae = tiny_vae().half()
    with pytest.raises(RuntimeError), float32_validation(SimpleNamespace(vae=vae)):
        vae.decode(torch.ones(1, 5, 2, 2))
    assert vae.dtype == torch.float16
    assert not {"encode", "decode"} & vars(vae).keys()


def test_the_self_test_names_the_layer_that_overflows(sdxl_folder, tmp_path, capsys):
    assert vae_selftest.main([str(sdxl_folder), "--size", "64", "--out", str(tmp_path / "out.png")]) == 1
    printed = capsys.readouterr()
    float32, bfloat16, float16, _, encoder, decoder, remedy = printed.out.splitlines()
    assert re.match(r"float32 +PSNR \d+\.\d dB +first overflow: none", float32)
    assert "first overflow: none" in bfloat16
    layer = "mid_block.resnets.0.conv1"
    assert re.match(rf"float16 +PSNR non-finite +first overflow: encoder.{layer}, decoder.{layer}$", float16)
    assert encoder.startswith("In float16 the encoder overflows")
    assert decoder.startswith("In float16 the decoder overflows")
    assert remedy.startswith("Load this VAE in float32 or bfloat16,")
    assert "Decoding in bfloat16 ...\nEncoding in float16 ...\n" in printed.err
    with Image.open(tmp_path / "out.png") as sheet:
        assert sheet.size == (4 * 256, 280)
        assert sheet.crop((768, 24, 1024, 280)).getbbox() is None
        assert len(sheet.crop((768, 0, 1024, 24)).getcolors()) > 1


@pytest.mark.parametrize(
    ("damaged", "phrase"),
    [(False, "In float16 the encoder overflows, which makes the training loss NaN.\nLoad"), (True, "even in float32")],
)
def test_the_self_test_judges_each_half_by_itself(tmp_path, capsys, damaged, phrase):
    vae = tiny_vae()
    vae.encoder = make_overflow(tiny_vae()).encoder
    if damaged:
        vae.decoder.conv_out.bias.data.fill_(torch.nan)
    vae.save_pretrained(tmp_path)
    assert vae_selftest.main([str(tmp_path), "--size", "64", "--out", str(tmp_path / "out.png")]) == 1
    assert phrase in capsys.readouterr().out


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_sums_in_float32_give_what_half_precision_gives(dtype):
    vae, latents = tiny_vae().to(dtype), torch.randn(1, 4, 4, 4).to(dtype)
    with vae_selftest.SumsInFloat32():
        quick = vae.decode(latents).sample
    torch.testing.assert_close(quick, vae.decode(latents).sample, rtol=0, atol=16 * torch.finfo(dtype).eps)


def test_the_self_test_on_other_vaes_and_bad_input(tmp_path, capsys):
    taesd().save_pretrained(tmp_path / "tiny")
    qwen_image.save_pipeline(tmp_path / "qwen")
    options = ["--size", "32", "--out", str(tmp_path / "out.png")]
    assert [
        vae_selftest.main([str(tmp_path / name), *options])
        for name in ("tiny", "qwen", "qwen/transformer", "none/at/all")
    ] == [0, 0, 2, 2]
    assert "it is a QwenImageTransformer2DModel, not a VAE" in capsys.readouterr().err


def test_psnr():
    assert vae_selftest.psnr(torch.zeros(3, 2, 2), torch.full((3, 2, 2), 0.2)) == pytest.approx(20)


def half_upcast(vae):
    """As older pipelines upcast a VAE: its first layers stay in half precision, and its decoder casts after them."""
    for layer in (vae.post_quant_conv, vae.decoder.conv_in, vae.decoder.mid_block):
        layer.half()
    vae.decoder.mid_block.register_forward_hook(lambda block, inputs, output: output.float())
    return vae


@pytest.mark.parametrize(
    "make",
    [
        lambda: make_overflow(tiny_vae()),
        lambda: make_overflow(tiny_vae(use_post_quant_conv=False)),
        lambda: half_upcast(tiny_vae()),
    ],
    ids=["float32", "no post_quant_conv", "half upcast"],
)
def test_a_vae_that_is_kept_from_autocast_decodes_as_it_does_without(make):
    vae, latents = make().requires_grad_(False), torch.randn(1, 4, 8, 8).half()
    first = next((vae.post_quant_conv or vae.decoder).parameters())
    pipeline = SimpleNamespace(vae=vae)
    keep_from_autocast(pipeline, torch.device("cpu"))
    with torch.autocast("cpu", torch.float16):
        (pixels,) = pipeline.vae.decode(latents, False, generator=None)
    assert pixels.isfinite().all()
    assert torch.equal(pixels, vae.decode(latents.to(first.dtype)).sample)


def test_the_owners_decode_is_used_and_kept():
    vae = tiny_vae()
    vae.decode = own = lambda latents: (latents.dtype, torch.is_autocast_enabled("cpu"))
    pipeline = SimpleNamespace(vae=vae)
    keep_from_autocast(pipeline, torch.device("cpu"))
    with torch.autocast("cpu", torch.float16):
        assert pipeline.vae.decode(torch.zeros(1).half()) == (torch.float32, False)
    assert vae.decode is own
    assert all(ours is theirs for ours, theirs in zip(pipeline.vae.parameters(), vae.parameters()))


def test_a_call_for_each_of_many_pictures_wraps_the_decode_once():
    vae = tiny_vae()
    vae.decode = lambda latents: latents.dtype
    pipeline = SimpleNamespace(vae=vae)
    for _ in range(2000):
        keep_from_autocast(pipeline, torch.device("cpu"))
    assert pipeline.vae.decode(torch.zeros(1).half()) == torch.float32


@pytest.mark.parametrize(("version", "is_kept"), [("2.4.1", False), ("2.5.0", True), ("2.10.0", True)])
def test_mps_is_not_asked_for_an_autocast_that_it_lacks(monkeypatch, version, is_kept):
    monkeypatch.setattr(torch, "__version__", type(torch.__version__)(version))
    vae = tiny_vae()
    pipeline = SimpleNamespace(vae=vae)
    keep_from_autocast(pipeline, torch.device("mps"))
    assert (pipeline.vae is not vae) == is_kept
