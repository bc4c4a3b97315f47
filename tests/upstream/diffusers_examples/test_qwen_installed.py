"""The reported errors from the installed diffusers' real pipeline, for machines without upstream."""

import pytest
import torch

from diffmend_plugins.harness.forkserver import Failure
from tests.upstream.diffusers_examples import qwen_forked
from tests.upstream.diffusers_examples.test_qwen_proofs import NO_MASK, UNEQUAL

REPORTED, EQUAL = ["sks stuffed animal", "photo of a stuffed animal"], ["AAA", "BBB"]


@pytest.mark.parametrize(
    ("prompts", "part", "error"), [(REPORTED, 0, f"RuntimeError: {UNEQUAL}"), (EQUAL, 1, f"TypeError: {NO_MASK}")]
)
def test_cat_fails_where_the_plugin_gives_the_pipelines_own_batch(qwen_for, prompts, part, error):
    qwen = qwen_for(None)
    with pytest.raises(Failure, match=error):
        qwen.call(qwen_forked.joined, qwen.model, prompts, part)
    ((joined, together),) = qwen.call(qwen_forked.joined, qwen.model, prompts, None)
    torch.testing.assert_close(joined, together, rtol=0, atol=1e-5)
