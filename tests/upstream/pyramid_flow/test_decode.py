from functools import partial

import pytest
import torch

from tests.upstream.pyramid_flow import forked

pytestmark = pytest.mark.target("pyramid-flow")


def latents():
    return torch.randn(1, 4, 2, 4, 4, generator=torch.Generator().manual_seed(0)).half()


def decode(server, tree, given, **options):
    return server.run(partial(forked.decoded, given, **options), folder=tree)[0]


@pytest.mark.fails_on_stock("AssertionError", "decoding changed the latents")
def test_the_callers_latents_stay(tree, trees, server):
    """The latents are as before, and the frames are those of the stock tree."""
    frames, afterwards, warned, _ = decode(server, tree, latents())
    assert torch.equal(afterwards, latents()), "decoding changed the latents"
    assert torch.equal(frames, decode(server, trees.stock, latents())[0])
    assert not [text for text in warned if "finite" in text]


@pytest.mark.fails_on_stock("AssertionError", "8 black frames, and no word of it")
def test_non_finite_frames_are_reported(tree, server):
    """NaN in the second latent frame names the eight frames that it makes."""
    given = latents()
    given[:, :, 1] = torch.nan
    frames, _, warned, _ = decode(server, tree, given)
    black = [index for index, frame in enumerate(frames) if not frame.any()]
    assert black == list(range(1, 9))
    assert any(f"Frames {black} are not finite" in text for text in warned), "8 black frames, and no word of it"


@pytest.mark.fails_on_stock("TypeError", "unexpected keyword argument 'float32'")
def test_float32_can_be_asked_for(tree, server):
    """A VAE that overflows float16 gives the frames of a float32 VAE, even under autocast."""
    assert not decode(server, tree, latents(), overflow=True)[0].any()
    frames, _, _, exact = decode(server, tree, latents(), overflow=True, float32=True)
    assert exact.float().std() > 1
    assert torch.equal(frames, exact)
