"""HighSigma's validator on the released VAE, with a denoiser that knows the picture."""

from contextlib import closing

import pytest
import torch

from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.harness.spying import around
from diffmend_plugins.tiny.text import save_clip
from diffmend_plugins.vae_selftest import SumsInFloat32
from tests.upstream import released_models
from tests.upstream.sdxl_highsigma import forked
from tests.upstream.sdxl_highsigma.test_validator import assert_is_the_picture

pytestmark = pytest.mark.target("sdxl-highsigma")
SMALLER = {((1, 4, 64, 64),): (1, 4, 16, 16)}


def sample(tree):
    """The script fixes its pictures at 512 pixels, which would take the released VAE minutes. These have 128."""
    around(forked, "known_picture", lambda real, _: real(128))
    around(torch, "randn", lambda real, *shape, **more: real(*SMALLER.get(shape, shape), **more))
    with SumsInFloat32():
        return forked.generate(tree, "generate_sample")


def test_the_static_becomes_the_picture(trees, tmp_path):
    save_clip(tmp_path)
    (tmp_path / forked.VAE).parent.mkdir(parents=True)
    (tmp_path / forked.VAE).symlink_to(released_models.sdxl_vae())
    with closing(ForkServer([__name__, "bitsandbytes", "torchvision"], on_device=True)) as server:
        stock, float32, patched = (
            server.run(sample, tree, folder=tmp_path)[0]
            for tree in (trees.stock, trees.with_just(["vae-float32"]), trees.patched)
        )
    print("PSNR:", *(f"{each['psnr']:.1f}" for each in (stock, float32, patched)), f"of {patched['round_trip']:.1f}")
    assert max(stock["psnr"], float32["psnr"]) < 17
    assert_is_the_picture(patched)
