"""`check` on the clips of the video scripts. The scripts here are stand-ins with the flags and words that it goes by."""

import json

import pytest
from PIL import Image

from diffmend_plugins.tools.check import main
from diffmend_plugins.tracer.clips import write_clip

SIZES = {"height": 32, "width": 32, "train_batch_size": 1}
COGVIDEOX = {**SIZES, "fps": 8, "max_num_frames": 9, "video_column": "videos.txt", "caption_column": "prompts.txt"}
COSMOS = {**SIZES, "num_frames": 9, "train_data_dir": "."}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("videos", "metas"):
        (tmp_path / name).mkdir()
    return tmp_path


@pytest.fixture
def clips(folder):
    def write(*shapes):
        """Each has its number of frames, its rate, and perhaps its width."""
        for row, (frames, rate, *width) in enumerate(shapes):
            write_clip(folder / f"videos/{row}.mp4", [Image.new("RGB", (*(width or [32]), 32))] * frames, rate)
            (folder / f"metas/{row}.txt").write_text("a toy")
        (folder / "videos.txt").write_text("".join(f"videos/{row}.mp4\n" for row in range(len(shapes))))
        (folder / "prompts.txt").write_text("a toy\n" * len(shapes))

    return write


@pytest.fixture
def check(folder, capsys):
    def run(defaults, *flags, code=""):
        name = "CogVideoXTransformer3DModel" if defaults is COGVIDEOX else "Cosmos2_5_PredictBasePipeline"
        lines = [f"parser.add_argument('--{flag}', default={value!r})" for flag, value in defaults.items()]
        (folder / "train.py").write_text("\n".join([name, code, *lines]))
        status = main(["--script", "train.py", "--instance_data_root", ".", *flags])
        printed = capsys.readouterr()
        return status, printed.out.splitlines() or printed.err.splitlines()

    return run


def kinds(result):
    return [": ".join(line.split(": ")[:2]) for line in result[1][:-1]]


def test_sound_clips_pass(clips, check):
    clips((9, 8), (12, 8))
    assert check(COGVIDEOX) == (0, ["2 clips. No problem found."])
    clips((9, 16), (40, 16))
    assert check(COSMOS) == (0, ["2 clips. No problem found."])


@pytest.mark.parametrize(
    ("defaults", "code", "shape", "told"),
    [
        (COGVIDEOX, "", (81, 32), "2.25 times its speed; apply the patch clip-speed"),
        (COGVIDEOX, "get_avg_fps()", (18, 32), "0.50 times its speed; convert it to 8 frames a second"),
        (COGVIDEOX, "get_avg_fps()", (81, 32), "No problem found."),
        (COSMOS, "", (81, 32), "0.50 times its speed; apply the patch clip-speed"),
        (COSMOS, "get_meta_data()", (81, 32), "No problem found."),
        (COSMOS, "get_meta_data()", (81, 8), "2.00 times its speed; convert it to 16 frames a second"),
    ],
)
def test_the_speed_is_that_of_the_script_at_hand(clips, check, defaults, code, shape, told):
    clips(shape)
    assert check(defaults, code=code)[1][0].endswith(told)


def test_each_bad_clip_is_named(clips, check, folder):
    clips((8, 16), (9, 16), (9, 16), (9, 16, 64))
    (folder / "videos/1.mp4").write_bytes(b"no video")
    (folder / "metas/2.txt").unlink()
    (folder / "videos/4.MP4").touch()
    found = check(COSMOS)
    assert found[0] == 1
    names = ["4.MP4: ignored", "0.mp4: short", "1.mp4: unreadable", "2.mp4: no caption", "3.mp4: squashed"]
    assert kinds(found) == [f"videos/{name}" for name in names]


def test_json_captions_come_first(clips, check, folder):
    clips((9, 16), (9, 16))
    (folder / "captions").mkdir()
    (folder / "captions/0.json").write_text(json.dumps({"model": {"long": "a toy"}}))
    assert kinds(check(COSMOS)) == ["videos/1.mp4: no caption"]


def test_a_batch_takes_one_length(clips, check):
    clips((9, 8), (8, 8))
    assert check(COGVIDEOX)[0] == 0
    assert "give 5 to 9 frames" in check(COGVIDEOX, "--train_batch_size", "2")[1][0]


def test_lists_are_read_as_people_save_them(clips, check, folder):
    clips((9, 8), (9, 8))
    (folder / "videos.txt").write_bytes(b"\r\nvideos/0.mp4 \r\n\r\nvideos/1.mp4")
    assert check(COGVIDEOX)[0] == 0
    (folder / "prompts.txt").write_text("a\nb\n", "utf-8-sig")
    assert kinds(check(COGVIDEOX)) == ["prompts.txt: byte-order mark"]
    (folder / "prompts.txt").write_text("a\nb\n", "utf-16")
    assert "in UTF-8" in check(COGVIDEOX)[1][0]
    (folder / "prompts.txt").write_text("a\n")
    assert "2 clips and 1 captions" in check(COGVIDEOX)[1][0]


def test_a_table_names_the_clips(clips, check, folder):
    clips((9, 8))
    (folder / "table").mkdir()
    (folder / "table/train.csv").write_text("words,file\na toy,videos/0.mp4\na toy,videos/gone.mp4\n")
    flags = ["--dataset_name", "table", "--cache_dir", "cache", "--caption_column", "words", "--video_column"]
    assert kinds(check(COGVIDEOX, *flags, "file")) == ["videos/gone.mp4: unreadable"]
    assert kinds(check(COGVIDEOX, *flags, "video")) == ["table: refused"]


def test_what_cannot_be_read_is_not_cleared(check):
    assert check(COGVIDEOX, "--dataset_name", "someone/clips")[1][0].startswith("error: not checked")
    assert check(COGVIDEOX, "--fps", "0") == (
        2,
        ["error: --fps must be a whole number above 0; give it in the command"],
    )
    assert check(COSMOS)[0] == 1
