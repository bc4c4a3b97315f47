import re
from itertools import groupby
from types import SimpleNamespace

import pytest
import torch
from torch.utils.data import DataLoader, DistributedSampler
from transformers import Qwen3VLForConditionalGeneration

from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.synthetic_vl import SyntheticVLDataset, build_dataset, collate, register_dataset
from diffmend_plugins.tiny.qwen3_vl import tiny_config


def dataset(**options):
    return SyntheticVLDataset.from_config(
        tiny_config(), **{"num_samples": 4, "seq_length": 32, "grid": (2, 4, 4), "seed": 0, **options}
    )


def model():
    torch.manual_seed(0)
    return Qwen3VLForConditionalGeneration(tiny_config())


def arguments(**data):
    data = {
        "vl_grid_t": 2,
        "vl_grid_h": 4,
        "vl_grid_w": 4,
        "vl_video": True,
        "max_seq_len": 32,
        "image_token_id": 13,
        "video_token_id": 14,
        **data,
    }
    overrides = {"vision_config": {"patch_size": 4}}
    return {
        "train": {"max_steps": 3, "global_batch_size": 2, "seed": 0},
        "data": data,
        "model": {"config_overrides": overrides},
    }


@pytest.mark.parametrize(("video", "runs"), [(False, [8]), (True, [4, 4])])
@pytest.mark.parametrize("length", [1, 32])
def test_a_sample(video, runs, length):
    sample = dataset(video=video, seq_length=length)[0]
    ids, is_vision = sample["input_ids"], sample["mm_token_type_ids"] > 0
    assert len(ids) == max(length, 8 + 3 * len(runs) + 1)
    assert [(kind, len(list(run))) for kind, run in groupby(sample["mm_token_type_ids"].tolist()) if kind] == [
        (1 + video, n) for n in runs
    ]
    assert torch.equal(is_vision, ids == 13 + video)
    assert torch.equal(sample["labels"], ids.masked_fill(is_vision, -100))
    assert [int((ids == token).sum()) for token in (10, 11, 14 - video)] == [len(runs), len(runs), 0]
    pixels, grid = ("pixel_values_videos", "video_grid_thw") if video else ("pixel_values", "image_grid_thw")
    assert sample.keys() == {"input_ids", "labels", "attention_mask", "mm_token_type_ids", pixels, grid}
    assert (sample[pixels].shape, sample[pixels].dtype, sample[grid].tolist()) == ((32, 96), torch.float32, [2, 4, 4])


def test_a_sample_depends_on_seed_and_index_alone():
    state = torch.get_rng_state()
    samples = [sample for seed in range(3) for sample in dataset(seed=seed)] + [dataset(num_samples=2**40)[2**32]]
    for key in ("input_ids", "pixel_values"):
        assert len({sample[key].numpy().tobytes() for sample in samples}) == 13
    torch.testing.assert_close(dataset(num_samples=10**9)[3], dataset()[-1], rtol=0, atol=0)
    assert torch.equal(torch.get_rng_state(), state)
    assert set(dataset(seq_length=5000)[0]["input_ids"].tolist()) == set(range(64)) - {14}


@pytest.mark.parametrize(
    "make", [dataset, lambda: dataset(video=True), lambda: build_dataset("vl_dummy", arguments())]
)
def test_a_real_model_trains_and_generates(make):
    network, batch = model(), collate([make()[0], make()[1]])
    loss = network(**batch).loss
    loss.backward()
    assert loss.isfinite()
    assert network.model.visual.patch_embed.proj.weight.grad.any()
    del batch["labels"]
    for beams in (1, 2):
        tokens = network.generate(**batch, num_beams=beams, min_new_tokens=3, max_new_tokens=3, do_sample=False)
        assert tokens.shape == (2, 35)
        assert torch.equal(tokens[:, :32], batch["input_ids"])


def test_images_and_videos_share_a_batch():
    assert model()(**collate([dataset()[0], dataset(video=True)[1]])).loss.isfinite()


def one_step(video):
    torch.distributed.init_process_group("gloo")
    network, data = torch.nn.parallel.DistributedDataParallel(model()), dataset(video=video)
    (batch,) = DataLoader(data, batch_size=4, sampler=DistributedSampler(data, shuffle=False), collate_fn=collate)
    network(**batch).loss.backward()
    return batch["input_ids"], torch.cat([weight.grad.flatten() for weight in network.parameters()])


def test_one_rank_and_two_see_the_same_samples_and_gradient(tmp_path):
    server = ForkServer([__name__])
    try:
        for video in (False, True):
            ((ids, gradient),), ranks = (server.run(one_step, video, folder=tmp_path, ranks=count) for count in (1, 2))
            for rank, (own_ids, own_gradient) in enumerate(ranks):
                assert torch.equal(own_ids, ids[rank::2])
                assert (own_gradient - gradient).norm() < 1e-5 * gradient.norm()
    finally:
        server.close()


def test_the_builder_takes_namespaces_and_has_qwens_defaults():
    given = arguments(image_token_id=151655, video_token_id=151656, vl_video=False)
    data = build_dataset("vl_dummy", SimpleNamespace(train=SimpleNamespace(**given["train"]), data=given["data"]))
    assert len(data) == 6
    assert data[0]["pixel_values"].shape == (32, 3 * 2 * 16 * 16)
    assert data[0]["input_ids"][[1, 2, 10]].tolist() == [151652, 151655, 151653]


def test_the_registry_takes_new_builders():
    register_dataset("mine")(lambda args: [args])
    assert build_dataset("mine", 1) == [1]


@pytest.mark.parametrize(
    ("call", "error", "value"),
    [
        (lambda: dataset(grid=(1, 3, 4)), ValueError, "(1, 3, 4)"),
        (lambda: dataset(grid=(4, 4)), ValueError, "(4, 4)"),
        (lambda: dataset(grid=(0, 4, 4)), ValueError, "(0, 4, 4)"),
        (lambda: dataset(num_samples=-1), ValueError, "-1"),
        (lambda: dataset(seq_length=2.5), TypeError, "2.5"),
        (lambda: dataset(seed=None), TypeError, "None"),
        (lambda: dataset(video="false"), TypeError, "'false'"),
        (lambda: dataset()[4], IndexError, "4"),
        (lambda: dataset()["a"], TypeError, "'a'"),
        (lambda: collate([]), ValueError, "[]"),
        (lambda: collate([dataset()[0], dataset(seq_length=40)[0]]), ValueError, "[32, 40]"),
        (lambda: build_dataset("dummy", {}), ValueError, "'dummy'"),
        (lambda: build_dataset("vl_dummy", arguments(vl_grid_h=None)), ValueError, "data.vl_grid_h"),
        (lambda: build_dataset("vl_dummy", arguments(video_token_id=13)), ValueError, "'video_token_id': 13"),
        (lambda: register_dataset("vl_dummy")(print), ValueError, "'vl_dummy'"),
    ],
)
def test_a_bad_argument_is_named(call, error, value):
    with pytest.raises(error, match=re.escape(value)):
        call()
