import pytest
import torch

from tests.upstream.pyramid_flow import forked

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.fails_on_stock("_LinAlgError", "the input is not positive-definite", at="sample_block_noise")
def test_block_noise_has_its_covariance(tree, server):
    """At gamma = 1/3 each value has variance 1, each pair covariance -1/3, and each block sums to 0."""
    # Some machines round 1/3 so that it passes. None passes the second value.
    for noise in server.run(forked.for_each, forked.block_noise, [[1 / 3], [0.3333335]], folder=tree)[0]:
        assert torch.allclose(noise.T.cov(), torch.eye(4) * 4 / 3 - 1 / 3, atol=0.05)
        assert noise.sum(1).abs().max() < 0.02


def test_noise_that_worked_is_unchanged(tree, trees, server):
    """Where the covariance can be factored, a seed gives the stock tree's noise, bit for bit."""
    assert torch.equal(*(server.run(forked.block_noise, 0.25, folder=each)[0] for each in (tree, trees.stock)))
