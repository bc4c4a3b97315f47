import pickle
import random
import re

import numpy as np
import pytest
import torch

from diffmend_plugins.caption_dropout import (
    caption_dropout_mask_for_samples,
    derive_caption_dropout_seed,
    replace_conditioning,
    replace_prompt_embeds_with_negative,
    sample_caption_dropout_mask,
    validate_caption_dropout_probability,
)

MASK = torch.tensor([False, True, False])


def mask(probability=0.5, size=8, seed=42, rank=0, step=0):
    return sample_caption_dropout_mask(probability, size, base_seed=seed, global_rank=rank, global_step=step)


def by_sample(probability=0.5, samples=(0, 1, 2, 3, 4, 5, 6, 7), seed=42, epoch=0):
    return caption_dropout_mask_for_samples(probability, samples, base_seed=seed, epoch=epoch)


def test_the_published_vectors():
    seeds = [derive_caption_dropout_seed(*address) for address in [(0, 0, 0), (42, 0, 0), (42, 1, 0), (-1, 3, 1000)]]
    assert seeds == [1308204133590045035, 7214123992627078432, 6685250750338547872, 8414031824054902125]
    assert mask().int().tolist() == [0, 0, 1, 0, 1, 1, 0, 0]


def test_numpy_numbers_and_torchs_defaults_change_nothing():
    expected = mask(), by_sample()
    torch.set_default_dtype(torch.float64)
    try:
        with torch.device("meta"):
            found = (
                mask(np.float32(0.5), np.int64(8), np.int32(42), np.uint8(0), np.int64(0)),
                by_sample(samples=np.arange(8)),
            )
    finally:
        torch.set_default_dtype(torch.float32)
    assert all(map(torch.equal, found, expected))


def test_no_global_generator_is_read_or_advanced():
    def states():
        return torch.get_rng_state().tolist(), pickle.dumps(np.random.get_state()), random.getstate()

    before, first = states(), (mask(), by_sample())
    assert states() == before
    torch.rand(3), np.random.rand(), random.random()
    assert all(map(torch.equal, (mask(), by_sample()), first))


@pytest.mark.parametrize(
    "draw",
    [
        lambda rank, step: mask(0.1, 100, rank=rank, step=step),
        lambda rank, step: by_sample(0.1, range(100 * rank, 100 * rank + 100), epoch=step),
    ],
)
def test_the_rate_is_right_and_masks_are_independent(draw):
    masks = torch.stack([torch.stack([draw(rank, step) for step in range(100)]) for rank in range(8)]).double()
    scores = (masks - 0.1) / 0.3
    neighbours = [
        scores.narrow(axis, 1, size - 1) * scores.narrow(axis, 0, size - 1) for axis, size in enumerate(masks.shape)
    ]
    for values in (scores, *neighbours):
        assert abs(values.mean()) < 4 / values.numel() ** 0.5  # four standard errors


def test_the_ends_are_exact():
    assert not mask(0, 1000).any()
    assert not by_sample(0, range(1000)).any()
    assert mask(1, 1000).all()
    assert by_sample(1, range(1000)).all()


@pytest.mark.parametrize(("ranks", "micro_steps"), [(1, 4), (2, 2), (4, 1), (3, 2)])
def test_a_sample_is_dropped_alike_for_any_ranks_and_accumulation(ranks, micro_steps):
    order = torch.randperm(24, generator=torch.Generator().manual_seed(0))
    found = torch.zeros(24, dtype=torch.bool)
    for rank in range(ranks):
        for batch in order[rank::ranks].chunk(micro_steps):
            found[batch] = by_sample(samples=batch)
    assert torch.equal(found, by_sample(samples=range(24)))
    assert not torch.equal(found, by_sample(samples=range(24), epoch=1))
    assert not torch.equal(found, by_sample(samples=range(24), seed=43))


def test_only_the_embeddings_are_swapped():
    batch, null = (
        {"prompt_embeds": torch.ones(3, 2, 2), "other": object()},
        {"prompt_embeds": torch.full((3, 2, 2), torch.inf)},
    )
    result = replace_prompt_embeds_with_negative(batch, null, MASK)
    assert result["prompt_embeds"][:, 0, 0].tolist() == [1, torch.inf, 1]
    assert result["other"] is batch["other"]
    assert (batch["prompt_embeds"] == 1).all()


def conditioning(rows, length, value, masked=True):
    attention = torch.ones(*rows, length, dtype=torch.bool) if masked else None
    return {
        "prompt_embeds": torch.full((*rows, length, 2), value),
        "prompt_attention_mask": attention,
        "pooled_prompt_embeds": torch.full((*rows, 4), value),
    }


@pytest.mark.parametrize("rows", [(), (1,), (3,)])
@pytest.mark.parametrize("length", [1, 2, 3])
@pytest.mark.parametrize(("masked", "null_masked"), [(True, True), (True, False), (False, True), (False, False)])
def test_the_whole_conditioning_is_swapped(rows, length, masked, null_masked):
    batch = {**conditioning((3,), 2, 1.0, masked), "names": "abc"}
    batch["prompt_embeds"].requires_grad_()
    result = replace_conditioning(batch, conditioning(rows, length, 9.0, null_masked), MASK)

    width = max(2, length)
    kept, null = [1] * 2 + [0] * (width - 2), [1] * length + [0] * (width - length)
    assert result["prompt_embeds"][..., 0].tolist() == [kept, [9 * one for one in null], kept]
    if masked or null_masked or length != 2:
        assert result["prompt_attention_mask"].tolist() == [kept, null, kept]
    else:
        assert result["prompt_attention_mask"] is None
    assert result["pooled_prompt_embeds"][:, 0].tolist() == [1, 9, 1]
    assert result["names"] == "abc"
    result["prompt_embeds"].sum().backward()
    assert batch["prompt_embeds"].grad[:, 0, 0].tolist() == [1, 0, 1]
    assert (batch["prompt_embeds"] == 1).all()


def embeds(*shape, **options):
    return {"prompt_embeds": torch.ones(shape or (3, 2, 2), **options)}


@pytest.mark.parametrize(
    ("call", "error", "value"),
    [
        (lambda: validate_caption_dropout_probability(True), TypeError, "True"),
        (lambda: validate_caption_dropout_probability("0.1"), TypeError, "'0.1'"),
        (lambda: validate_caption_dropout_probability(-0.1), ValueError, "-0.1"),
        (lambda: validate_caption_dropout_probability(10**400), ValueError, "1000"),
        (lambda: validate_caption_dropout_probability(float("nan")), ValueError, "nan"),
        (lambda: mask(seed=1.5), TypeError, "1.5"),
        (lambda: mask(0, rank=-1), ValueError, "-1"),
        (lambda: mask(1, step=False), TypeError, "False"),
        (lambda: mask(size=0), ValueError, "not 0"),
        (lambda: mask(size=2.0), TypeError, "2.0"),
        (lambda: by_sample(samples=[-3]), ValueError, "-3"),
        (lambda: by_sample(samples=torch.tensor([0.5])), TypeError, "0.5"),
        (lambda: by_sample(samples=4), TypeError, "4"),
        (lambda: by_sample(epoch=-2), ValueError, "-2"),
        (lambda: replace_prompt_embeds_with_negative(embeds(), embeds(), [True]), TypeError, "[True]"),
        (lambda: replace_prompt_embeds_with_negative(embeds(), {"prompt_embeds": 1}, MASK), KeyError, "int"),
        (lambda: replace_prompt_embeds_with_negative(embeds(), embeds(), MASK.int()), ValueError, "int32"),
        (lambda: replace_prompt_embeds_with_negative(embeds(), embeds(), MASK[:2]), ValueError, "2 rows"),
        (lambda: replace_prompt_embeds_with_negative(embeds(), embeds(1, 2, 2), MASK), ValueError, "(1, 2, 2)"),
        (lambda: replace_prompt_embeds_with_negative(embeds(), embeds(dtype=torch.half), MASK), ValueError, "float16"),
        (lambda: replace_prompt_embeds_with_negative(embeds(), embeds(device="meta"), MASK), ValueError, "meta"),
        (lambda: replace_conditioning(conditioning((3,), 2, 1.0), embeds(), MASK), KeyError, "pooled_prompt_embeds"),
        (lambda: replace_conditioning(embeds(), embeds(1, 5, 2), MASK), KeyError, "(1, 5, 2)"),
        (lambda: replace_conditioning(embeds(), embeds(2, 2, 2), MASK), ValueError, "(2, 2, 2)"),
    ],
)
def test_a_bad_argument_is_named(call, error, value):
    with pytest.raises(error, match=re.escape(value)):
        call()
