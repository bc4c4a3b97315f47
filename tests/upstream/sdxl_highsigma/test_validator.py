import ast

import pytest
import torch

from diffmend_plugins.harness.forkserver import ForkServer
from tests.upstream.sdxl_highsigma import forked

pytestmark = pytest.mark.target("sdxl-highsigma")
fails = pytest.mark.fails_on_stock


@pytest.fixture(scope="session")
def call(tmp_path_factory):
    server, folder = (
        ForkServer([forked.__name__, "bitsandbytes", "torchvision"], on_device=True),
        tmp_path_factory.mktemp("highsigma"),
    )
    try:
        server.run(forked.prepare, folder, folder=folder)
        yield lambda function, *arguments: server.run(function, *arguments, folder=folder)[0]
    finally:
        server.close()


def assert_is_the_picture(result):
    assert result["round_trip"] > 25
    assert result["finite"], "the image is NaN"
    assert result["psnr"] > result["round_trip"] - 1, (
        f"{result['psnr']:.1f} dB, where the VAE reaches {result['round_trip']:.1f}"
    )
    assert not [message for level, message in result["messages"] if level == "WARNING"]


@fails("AssertionError", r"^(\d|1[0-6])\.\d dB, where the VAE reaches")
@pytest.mark.parametrize("sigma_max", [14.6, 20000.0])
def test_an_ideal_denoiser_gives_the_picture(tree, call, sigma_max):
    """Within 1 dB of the VAE's own round trip."""
    assert_is_the_picture(call(forked.generate, tree, "generate_sample", sigma_max))


@fails("AssertionError", r"^(\d|1[0-6])\.\d dB, where the VAE reaches", behind=["vae-float32"])
def test_the_dtype_fix_alone_leaves_the_static(tree, call):
    """With the sampler mended too, within 1 dB of the VAE's own round trip."""
    assert_is_the_picture(call(forked.generate, tree, "generate_sample"))


@fails("AssertionError", "the image is NaN")
def test_generate_at_sigma(tree, call):
    """It stops at the sigma asked for, and shows the picture that the model sees there."""
    result = call(forked.generate, tree, "generate_at_sigma", 7.2, 20000.0)
    assert_is_the_picture(result)
    assert result["inputs"][-1][1].item() == pytest.approx(7.2)
    assert_noised_as_in_training(result)


def assert_noised_as_in_training(result):
    """An ideal denoiser repairs a wrong sampler, so look at what it was given."""
    for noisy, sigma in result["inputs"]:
        noise = (noisy.float() - result["clean"]) / sigma
        along_picture = (noise * result["clean"]).mean() / result["clean"].square().mean().sqrt()
        assert noisy.dtype == torch.bfloat16
        assert (noise.std(), noise.mean(), along_picture) == pytest.approx((1, 0, 0), abs=0.03)


@fails("AssertionError", "the sampler starts at sigma 0.029")
def test_the_unet_gets_what_it_got_in_training(tree, call):
    """At every step: one of training's own sigmas, descending, and the picture plus unit noise times that sigma."""
    result = call(forked.generate, tree, "generate_sample", 20000.0)
    sigmas = torch.cat([sigma for _, sigma in result["inputs"]])
    assert torch.equal(sigmas.float(), result["training_sigmas"].flip(0)), (
        f"the sampler starts at sigma {sigmas[0]:.3f}"
    )
    assert_noised_as_in_training(result)


@fails("AssertionError", "the decode is off by")
def test_the_decode_is_float32(tree, call):
    """Known latents decode to the float32 round trip, clamped."""
    (image,), expected, _ = call(forked.saved, tree)
    error = (image - expected.clamp(-1, 1)).abs().max()
    assert error < 1e-4, f"the decode is off by {error:.2g}"


@fails("AssertionError", "the image is torch.bfloat16")
@pytest.mark.parametrize(
    "call_of", [("generate_sample",), ("generate_at_sigma", 7.2, 20000.0)], ids=lambda each: each[0]
)
def test_a_sample_is_decoded_alike(tree, call, call_of):
    """Its image is float32, within [-1, 1]."""
    result = call(forked.generate, tree, *call_of)
    assert result["dtype"] == torch.float32, f"the image is {result['dtype']}"
    assert result["peak"] <= 1


@fails("AssertionError", "the decode was not logged")
def test_both_sides_of_a_decode_are_logged(tree, call):
    """With the shapes of the latents and of the image."""
    *_, messages = call(forked.saved, tree)
    wanted = ("Before the VAE decode: shape (1, 4, 64, 64)", "After it: shape (1, 3, 64, 64)")
    assert any(all(part in text for part in wanted) for _, text in messages), "the decode was not logged"


@fails("AssertionError", "no warning")
def test_a_broken_image_warns_and_does_not_end_the_run(tree, call):
    """NaN latents are saved as black, with a warning that says why."""
    images, _, messages = call(forked.saved, tree, True)
    assert len(images) == 1
    assert any(level == "WARNING" and "is non-finite" in text for level, text in messages), "no warning"


def test_training_is_unchanged(tree, trees, call):
    """The loss at every sigma is the stock one, 0 for the ideal denoiser, and only ModelValidator's code differs."""
    ideal, zeros = call(forked.training, tree)
    assert [ideal, zeros] == call(forked.training, trees.stock)
    assert all(small < 1e-6 * large for small, large in zip(ideal, zeros))

    def code(folder):
        return {
            getattr(node, "name", ast.dump(node)): ast.dump(node)
            for node in ast.parse((folder / "HighSigma.py").read_bytes()).body
        }

    after = code(tree)
    assert {name for name, text in code(trees.stock).items() if after[name] != text} <= {"ModelValidator"}
