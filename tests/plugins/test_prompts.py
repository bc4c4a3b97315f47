import random
import re

import pytest
import torch

from diffmend_plugins.prompts import concat_prompt_embeds, join_prompts


@pytest.mark.parametrize("seed", range(30))
def test_rows_keep_their_values_and_masks(seed):
    rng, generator = random.Random(seed), torch.Generator().manual_seed(seed)
    dtype, mask_dtype = rng.choice([torch.float32, torch.bfloat16]), rng.choice([torch.long, torch.bool])
    pairs = []
    for _ in range(rng.randint(1, 3)):
        embeds = torch.randn(rng.randint(1, 2), rng.randint(2, 3), 4, generator=generator).to(dtype).requires_grad_()
        mask = (torch.rand(embeds.shape[:2], generator=generator) < 0.9).to(mask_dtype)
        pairs.append((embeds, rng.choice([None, mask])))
    before = [(embeds.clone(), None if mask is None else mask.clone()) for embeds, mask in pairs]

    joined, joined_mask = concat_prompt_embeds(*pairs)

    length = max(embeds.shape[1] for embeds, _ in pairs)
    rows = [
        (row, [1] * len(row) if mask is None else mask[n].tolist())
        for embeds, mask in pairs
        for n, row in enumerate(embeds)
    ]
    assert joined.tolist() == [row.tolist() + [[0] * 4] * (length - len(row)) for row, _ in rows]
    expected = [mask + [0] * (length - len(mask)) for _, mask in rows]
    assert joined_mask is None if all(map(all, expected)) else joined_mask.tolist() == expected
    assert joined.dtype == dtype
    joined.sum().backward()
    assert all((embeds.grad == 1).all() for embeds, _ in pairs)
    torch.testing.assert_close(pairs, before, rtol=0, atol=0)


def test_a_given_masks_dtype_is_kept():
    short, long = torch.ones(1, 1, 2), torch.ones(1, 2, 2)
    assert concat_prompt_embeds((short, None), (long, torch.ones(1, 2, dtype=torch.bool)))[1].dtype == torch.bool
    assert concat_prompt_embeds((short, None), (long, None))[1].dtype == torch.long


@pytest.mark.parametrize(
    ("pairs", "phrase"),
    [
        ([], "[]"),
        ([(torch.ones(2, 3), None)], "(2, 3)"),
        ([(torch.ones(1, 2, 3), None), (torch.ones(1, 2, 4), None)], "(1, 2, 4)"),
        ([(torch.ones(1, 2, 3), torch.ones(1, 5))], "((1, 2, 3), (1, 5))"),
        ([(torch.ones(1, 2, 3), None), (torch.ones(1, 2, 3).half(), None)], "float16"),
        ([(torch.ones(1, 2, 3), None), (torch.ones(1, 2, 3, device="meta"), None)], "meta"),
    ],
)
def test_a_misfit(pairs, phrase):
    with pytest.raises(ValueError, match=re.escape(phrase)):
        concat_prompt_embeds(*pairs)


@pytest.mark.parametrize("lengths", [(3, 3), (2, 5, 4)])
def test_the_short_helper_that_patches_copy_gives_the_same(lengths):
    pairs = [(torch.randn(2, length, 4), None) for length in lengths]
    torch.testing.assert_close(join_prompts(*pairs), concat_prompt_embeds(*pairs), rtol=0, atol=0)
    pairs[0] = (pairs[0][0], torch.ones(2, lengths[0], dtype=torch.long).tril(1))
    torch.testing.assert_close(join_prompts(*pairs), concat_prompt_embeds(*pairs), rtol=0, atol=0)
