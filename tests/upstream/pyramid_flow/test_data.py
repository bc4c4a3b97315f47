"""What the real entry script makes of bad, untidy and scarce data."""

import re

import pytest
import torch

from tests.upstream.failures import failure_of
from tests.upstream.matrix import thorough
from tests.upstream.pyramid_flow.pictures import save_in_formats, save_plain
from tests.upstream.pyramid_flow.workspace import CAPTIONS
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
T2I = ["--task", "t2i", "--load_text_encoder", "--load_vae"]


@pytest.fixture(scope="session")
def _healthy():
    return {}


@pytest.fixture
def healthy(_healthy, trees, stock_data, tmp_path):
    """The stock tree's weights on clean data."""
    if trees.stock not in _healthy:
        workspace = stock_data(trees.stock).copy_to(tmp_path / "healthy")
        workspace.run()
        _healthy[trees.stock] = workspace.weights()
    return _healthy[trees.stock]


@pytest.mark.fails_on_stock("AssertionError", "^it ended with status 0")
def test_missing_features_stop_the_run(clips):
    """With 23 of 24 feature files gone, it stops before any update, with the limit and a missing file's name."""
    gone = [clips.features(row) for row in range(1, len(CAPTIONS))]
    for path in gone:
        path.unlink()
    message = failure_of(clips.run, "RuntimeError").message
    assert "max_bad_share is 0.01" in message
    assert any(str(path) in message for path in gone)
    assert str(clips.features(0)) not in message
    assert not list(clips.output.glob("checkpoint-*"))


@pytest.mark.fails_on_stock("RecursionError", "maximum recursion depth")
def test_no_image_loads(clips):
    """Text-to-image stops too, and names the image."""
    clips.annotate([{"text": "a kite", "image": str(clips.folder / "gone.png")}] * 8)
    assert "gone.png" in failure_of(lambda: clips.run(*T2I), "RuntimeError").message


@pytest.mark.fails_on_stock("SystemExit", "unrecognized arguments: --max_bad_share", at="get_args")
def test_one_bad_file_is_skipped(clips):
    """Below the stated share, two ranks with workers train on every other clip, and a warning names the file."""
    clips.features(3).write_bytes(b"not a tensor")
    ranks = clips.run("--max_bad_share", 0.05, "--num_workers", 2, "--iters_per_epoch", 3, ranks=2)
    (warning,) = [line for rank in ranks for line in rank.output.splitlines() if "WARNING: skipping" in line]
    assert str(clips.features(3)) in warning
    others = {torch.load(clips.latent(row)).flatten()[0].item() for row in range(len(CAPTIONS)) if row != 3}
    assert {clip for rank in ranks for batch in rank.clips for clip in batch} == others


@pytest.mark.fails_on_stock("SystemExit", "unrecognized arguments: --max_bad_share", at="get_args")
def test_the_share_holds_for_images(clips):
    """Text-to-image takes its steps with 1 of 12 images gone, and names it."""
    clips.annotate(clips.image_rows(12))
    (clips.folder / "3.png").unlink()
    (seen,) = clips.run(*T2I, "--max_bad_share", 0.1, without=["use_temporal_pyramid"])
    assert (len(seen.logged), f"skipping {clips.folder / '3.png'}" in seen.output) == (4, True)


def test_by_default_a_large_set_may_have_a_bad_file(patched_clips):
    clips = patched_clips
    rows = clips.rows() * 5
    rows[7] = {**rows[7], "latent": str(clips.folder / "gone.pt")}
    clips.annotate(rows)
    (seen,) = clips.run("--batch_size", 40, "--iters_per_epoch", 6, "--num_workers", 1)
    assert re.findall(r"WARNING: skipping \S+/(\w+.pt),", seen.output) == ["gone.pt"]  # once, in two passes
    assert len(seen.logged) == 6


def test_the_share_holds_over_workers_and_is_checked(patched_clips):
    clips = patched_clips
    for row in range(1, 7):
        clips.latent(row).unlink()
    flags = ["--num_workers", 3, "--iters_per_epoch", 6, "--max_bad_share"]
    message = failure_of(lambda: clips.run(*flags, 0.24), "RuntimeError").message
    assert [row for row in range(len(CAPTIONS)) if str(clips.latent(row)) in message] == [1, 2, 3, 4, 5, 6]
    assert "between 0 and 1, not 5.0" in failure_of(lambda: clips.run(*flags, 5), "SystemExit").message


@pytest.mark.fails_on_stock("InvalidLineError", "line contains invalid json", at="__init__")
def test_an_untidy_file_reads_like_a_clean_one(clips, healthy):
    """With CRLF, a byte-order mark and blank lines, the weights are those of the clean file."""
    clips.annotate(clips.rows(), untidy=True)
    clips.run()
    assert differing(clips.weights(), healthy) == []


@pytest.mark.fails_on_stock("NotImplementedError", "not implemented for 'Bool'", at="merge_input")
def test_a_boolean_mask_trains_alike(clips, healthy):
    """The weights are those of the extractor's own files."""
    for row in range(len(CAPTIONS)):
        saved = torch.load(clips.features(row))
        torch.save({**saved, "prompt_attention_mask": saved["prompt_attention_mask"].bool()}, clips.features(row))
    clips.run()
    assert differing(clips.weights(), healthy) == []


@pytest.mark.fails_on_stock("RuntimeError", "same number of dimensions")
def test_files_without_a_batch_axis_train_alike(clips, healthy):
    """Even when they are mixed with others, the weights are those of the extractor's own files."""
    for row in range(0, len(CAPTIONS), 2):
        torch.save({key: value[0] for key, value in torch.load(clips.features(row)).items()}, clips.features(row))
    torch.save(torch.load(clips.latent(5))[0], clips.latent(5))
    (seen,) = clips.run()
    assert differing(clips.weights(), healthy) == []
    assert "latent5.pt" in seen.loaded


@pytest.mark.fails_on_stock("RuntimeError", "DataLoader timed out after 5 seconds")
def test_files_that_require_grad_train_alike(clips, healthy):
    """With workers, the weights are those of the extractor's own files."""
    for row in range(len(CAPTIONS)):
        saved = torch.load(clips.features(row))
        saved["prompt_embed"].requires_grad_()
        torch.save(saved, clips.features(row))
    torch.save(torch.load(clips.latent(5)).requires_grad_(), clips.latent(5))
    clips.run("--num_workers", 1, patience=5)
    assert differing(clips.weights(), healthy) == []


@pytest.mark.fails_on_stock("StopIteration", "", at="__next__")
def test_too_few_rows_are_refused(clips):
    """The error has the number of rows, each rank's share and the batch size."""
    clips.annotate(clips.rows()[:6])
    message = failure_of(lambda: clips.run(ranks=2), "ValueError").message
    assert "6 clips give each rank 3, but a batch needs 4" in message
    clips.annotate(clips.image_rows(3))
    assert "3 images give each rank 3" in failure_of(lambda: clips.run(*T2I), "ValueError").message


@pytest.mark.fails_on_stock(
    "AssertionError",
    "Now only support loading vae latents",
    at="__init__",
    left_out=("AssertionError", "The vae is loaded"),
)
def test_load_vae_trains_on_the_latents(clips, healthy):
    """The weights are those of a run without the flag."""
    clips.run("--load_vae")
    assert differing(clips.weights(), healthy) == []


@pytest.mark.parametrize("ranks", [1, *thorough(2)])
def test_a_healthy_run_ends_as_with_text_features_alone(trees, patched_clips, ranks):
    """Over several passes, with clips of two lengths."""
    clips = patched_clips
    clips.mix_lengths()
    flags = ["--gradient_accumulation_steps", 2, "--epochs", 2, "--video_sync_group", ranks, "--cfg_rate", 0.3]
    seen = clips.run(*flags, ranks=ranks)
    weights = clips.weights(8)
    alone = trees.with_just([name for name, patch in trees.target.patches.items() if patch.topic == "text-features"])
    clips.run(*flags, ranks=ranks, tree=alone)
    assert differing(weights, clips.weights(8)) == []
    assert [entry["train_loss"] < 2 for entry in seen[0].logged] == [True] * 8


@pytest.mark.fails_on_stock("InvalidLineError", "line contains invalid json", at="__init__")
def test_text_to_image_trains_as_on_the_stock_tree_from_an_untidy_file(trees, clips):
    """The weights are those that the stock tree gets from the clean file."""
    rows = clips.image_rows(12)
    clips.annotate(rows)
    clips.run(*T2I, tree=trees.stock, without=["use_temporal_pyramid"])
    expected = clips.weights()
    clips.annotate(rows, untidy=True)
    (seen,) = clips.run(*T2I, without=["use_temporal_pyramid"])
    assert differing(clips.weights(), expected) == []
    assert any(entry["train_loss"] < 2 for entry in seen.logged)


@pytest.mark.fails_on_stock("AssertionError", "^other weights than from plain images")
def test_each_format_trains_as_it_looks(trees, clips):
    """With 16 bits, a palette, transparency or an EXIF turn, the weights are those that stock gets from plain files."""
    rows = clips.image_rows(12)
    clips.annotate(rows)
    save_plain(row["image"] for row in rows)
    clips.run(*T2I, tree=trees.stock, without=["use_temporal_pyramid"])
    expected = clips.weights()
    save_in_formats(row["image"] for row in rows)
    clips.run(*T2I, without=["use_temporal_pyramid"])
    assert differing(clips.weights(), expected) == [], "other weights than from plain images"
