import re
import shutil
from pathlib import Path

import cv2
import numpy
import pytest
import torch

from diffmend_plugins.tiny.pyramid_flow import MODEL_NAMES
from tests.upstream.failures import failure_of
from tests.upstream.pyramid_flow.workspace import CAPTIONS, EXTRACTOR, LATENT_EXTRACTOR
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
BOTH = pytest.mark.parametrize("script", [EXTRACTOR, LATENT_EXTRACTOR])


@pytest.mark.fails_on_stock("AssertionError", "the extractor wrote no null embedding")
@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_null_file_is_the_empty_caption(tree, trees, workspace_for, model_name):
    """null_text_fea.pt equals the encoder's output for '', and every other file is as from the stock extractor."""
    workspace, stock = workspace_for(tree, model_name), workspace_for(trees.stock, model_name)
    assert workspace.null.exists(), "the extractor wrote no null embedding"
    assert differing(torch.load(workspace.null), stock.encode("")) == []
    for row in range(len(CAPTIONS)):
        assert differing(torch.load(workspace.features(row)), torch.load(stock.features(row))) == []


@pytest.mark.fails_on_stock("SystemExit", "unrecognized arguments: --null_only", at="get_args")
def test_null_only(tree, flux):
    """On two ranks, --null_only writes that file and no other."""
    shutil.rmtree(flux.folder / "features")
    flux.extract("--null_only", ranks=2)
    assert list(flux.folder.glob("features/*/*")) == [flux.null]
    assert differing(torch.load(flux.null), flux.encode("")) == []


@pytest.mark.fails_on_stock("AssertionError", "^bare.pt was not written", left_out=("SystemExit", "1 row"))
def test_a_path_without_a_folder_is_written(clips, tree, tmp_path):
    """It holds the features of its row's caption."""
    clips.tree = shutil.copytree(tree, tmp_path / "tree", ignore=shutil.ignore_patterns(".git", "assets"))
    first, second = clips.video_rows(2)
    clips.annotate([first, {**second, "text_fea": "bare.pt"}])
    clips.extract("--batch_size", 2)
    assert (clips.tree / "bare.pt").exists(), "bare.pt was not written"
    assert differing(torch.load(clips.tree / "bare.pt"), clips.encode(second["text"])) == []


@pytest.mark.fails_on_stock("AssertionError", "^no latent was written", left_out=("SystemExit", "2 row"))
def test_the_folder_of_the_latents_is_made(clips):
    """Each video gets its latent."""
    rows = clips.video_rows(2)
    clips.annotate(rows)
    clips.extract_latents()
    assert any(Path(row["latent"]).exists() for row in rows), "no latent was written"
    assert [torch.load(row["latent"]).shape for row in rows] == [(1, 16, 2, 4, 4)] * 2


def problems(failure):
    return dict(re.findall(r"clips.jsonl:(\d+): (.*)", failure.log))


@pytest.mark.fails_on_stock("AssertionError", "^it ended with status 0")
def test_no_caption_is_lost_in_silence(clips, tree, tmp_path):
    """A path without a folder is written. A row without a caption and a path used twice are listed, with status 1."""
    clips.tree = shutil.copytree(tree, tmp_path / "tree", ignore=shutil.ignore_patterns(".git", "assets"))
    first, second, third, fourth = clips.video_rows(4)
    rows = [first, {**second, "text_fea": "bare.pt"}, {**third, "text": None}, fourth, {**fourth, "text": "another"}]
    clips.annotate([*rows, first])
    failure = failure_of(lambda: clips.extract("--batch_size", 2), "SystemExit")
    assert problems(failure) == {
        "3": "it has no string `text`",
        "5": f"line 4 writes another `text` to {fourth['text_fea']}",
    }
    clips.annotate(rows[:3])
    assert list(problems(failure_of(clips.extract, "SystemExit"))) == ["3"]  # a batch with no row left
    assert differing(torch.load(clips.tree / "bare.pt"), clips.encode(second["text"])) == []


@pytest.mark.fails_on_stock("AssertionError", "^it ended with status 0")
def test_no_latent_is_lost_in_silence(clips):
    """On two ranks, the folder is made, each good video gets its latent, and a broken one is listed, with status 1."""
    rows = clips.video_rows(4)
    Path(rows[1]["video"]).write_bytes(b"not a video")
    clips.annotate(rows)
    failure = failure_of(lambda: clips.extract_latents(ranks=2), "SystemExit")
    assert problems(failure) == {"2": f"{rows[1]['latent']} was not written"}
    assert [torch.load(rows[row]["latent"]).shape for row in (0, 2, 3)] == [(1, 16, 2, 4, 4)] * 3


@pytest.mark.fails_on_stock("InvalidLineError", "line contains invalid json", at="__init__")
@BOTH
def test_an_untidy_file_is_extracted(clips, script):
    """With CRLF, a byte-order mark and blank lines, the files are those of a clean list."""
    assert differing(clips.extracted(script, untidy=True), clips.extracted(script)) == []


@pytest.mark.fails_on_stock("AssertionError", "^df16 gave torch.float32")
@BOTH
def test_a_misspelt_dtype_is_refused(clips, script):
    """The error lists the choices."""

    def extract():
        saved = clips.extracted(script, "--model_dtype", "df16")
        raise AssertionError(f"df16 gave {next(iter(saved.values())).dtype}")

    assert re.search("invalid choice: 'df16'.*bf16.*fp16.*fp32", failure_of(extract, "SystemExit").message)


@pytest.mark.fails_on_stock("AssertionError", "^the faster clip is slowed down")
def test_a_clip_keeps_its_speed(clips):
    """At 48 frames a second, every second frame gives the latent. A clip at 12 is named, with the way out."""

    def latent_of(rate, frames):
        video = cv2.VideoWriter(row["video"], cv2.VideoWriter_fourcc(*"MJPG"), rate, (80, 48))
        for frame in frames:
            video.write(numpy.full((48, 80, 3), 12 * frame, numpy.uint8))
        video.release()
        clips.extract_latents("--num_frames", 9)
        return torch.load(row["latent"])

    (row,) = clips.video_rows(1)
    Path(row["latent"]).parent.mkdir(parents=True)
    clips.annotate([row])
    assert torch.equal(latent_of(48, range(18)), latent_of(24, range(0, 18, 2))), "the faster clip is slowed down"
    Path(row["latent"]).unlink()
    assert "has 12 frames a second. Convert it" in failure_of(lambda: latent_of(12, range(9)), "SystemExit").log
