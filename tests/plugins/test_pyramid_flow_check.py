import json
import os
import pickle
import subprocess
import sys
from collections import Counter
from pathlib import Path

import cv2
import pytest
import torch

from diffmend_plugins.pyramid_flow.check import main
from diffmend_plugins.tools.pyramid_flow.tensor_files import UnreadableError, read_tensors
from tests.engine.project import ROOT

FLAGS = ["--anno_file", "clips.jsonl", "--model_path", "model"]


def features(tokens=6, **changes):
    shapes = {"prompt_embed": (1, tokens, 8), "pooled_prompt_embed": (1, 4)}
    saved = {key: torch.ones(shape, dtype=torch.bfloat16) for key, shape in shapes.items()}
    return {**saved, "prompt_attention_mask": torch.ones(1, tokens, dtype=torch.long), **changes}


def latent(*shape, last=1.0):
    tensor = torch.ones(shape or (1, 16, 2, 48, 80), dtype=torch.bfloat16)
    tensor.view(-1)[-1:] = last
    return tensor


def row(number, **changes):
    paths = {"video": f"{number}.mp4", "latent": f"l{number}.pt", "text_fea": f"f{number}.pt"}
    return json.dumps({"text": f"kite {number}", **paths, **changes})


def annotate(*lines):
    Path("clips.jsonl").write_bytes("\n".join([*lines, ""]).encode(errors="surrogateescape"))


@pytest.fixture(autouse=True)
def _five_good_rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    config = Path("model/diffusion_transformer_384p/config.json")
    config.parent.mkdir(parents=True)
    config.write_text('{"joint_attention_dim": 8, "pooled_projection_dim": 4}')
    torch.save(features(), "null_text_fea.pt")
    for number in range(1, 6):
        torch.save(latent(), f"l{number}.pt")
        torch.save(features(), f"f{number}.pt")
    annotate(*map(row, range(1, 6)))


@pytest.fixture
def check(capsys):
    def run(*flags):
        status = main([*FLAGS, "--jobs", "1", *flags])
        return status, capsys.readouterr().out.splitlines()

    return run


class Payload:
    def __reduce__(self):
        return os.mkdir, ("ran",)


def damage(path, change):
    Path(path).write_bytes(change(Path(path).read_bytes()))


def test_good_rows_pass_in_every_form_that_the_trainer_takes(check):
    torch.save({key: value[0] for key, value in features().items()}, "f2.pt")
    torch.save(features(prompt_attention_mask=torch.ones(1, 6, dtype=torch.bool)), "f3.pt")
    torch.save(latent(16, 31, 48, 80).float(), "l4.pt")
    annotate(*map(row, range(1, 6)), row(1), row(2, text="", text_fea="null_text_fea.pt"))
    assert check() == (0, ["7 rows, 0 bad. Ready to train."])


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("l3.pt", None, "l3.pt is missing"),
        ("f3.pt", None, "f3.pt is missing"),
        ("l3.pt", lambda data: b"", "l3.pt is damaged"),
        ("l3.pt", lambda data: data[:-900], "l3.pt is damaged"),
        ("l3.pt", lambda data: data[:9000] + bytes(4096) + data[13096:], "Bad CRC"),
        ("l3.pt", latent(last=torch.nan), "l3.pt has NaN or infinity"),
        ("l3.pt", latent() * 0, "l3.pt has only zeros"),
        ("l3.pt", latent(1, 16, 2, 96, 160), "(1, 16, 2, 96, 160), but 384p needs (1, 16, frames, 48, 80)"),
        ("l3.pt", latent(2, 16, 2, 48, 80), "has shape (2, 16, 2, 48, 80)"),
        ("l3.pt", latent(1, 4, 2, 48, 80), "has shape (1, 4, 2, 48, 80)"),
        ("l3.pt", latent(1, 16, 0, 48, 80), "has shape (1, 16, 0, 48, 80)"),
        ("l3.pt", torch.tensor(1.0), "has shape ()"),
        ("l3.pt", features(), "holds a dict, not a tensor"),
        ("l3.pt", Payload(), "mkdir, which is not a plain tensor"),
        ("f3.pt", latent(), "holds a Tensor, not a dict"),
        ("f3.pt", features(pooled_prompt_embed=None), "has no tensor `pooled_prompt_embed`"),
        ("f3.pt", features(prompt_embed=latent(1, 6, 9)), "(1, 6, 9), but the model and the mask need (1, 6, 8)"),
        ("f3.pt", features(prompt_embed=latent(1, 5, 8)), "(1, 5, 8), but the model and the mask need (1, 6, 8)"),
        ("f3.pt", features(pooled_prompt_embed=latent(4, last=-torch.inf)), "infinity in `pooled_prompt_embed`"),
        ("f3.pt", features(prompt_attention_mask=torch.zeros(6).long()), "only zeros in `prompt_attention_mask`"),
        ("f3.pt", features(tokens=7), "have 7 tokens, but the null embedding has 6"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_listed_with_its_line(check, name, content, problem):
    if content is None:
        os.remove(name)
    elif callable(content):
        damage(name, content)
    else:
        torch.save(content, name)
    status, (found, _, summary) = check()
    assert (status, summary) == (1, "5 rows, 1 bad.")
    assert found.startswith("clips.jsonl:3: ")
    assert problem in found
    assert not os.path.exists("ran")


def test_every_bad_row_is_listed_in_order_by_any_number_of_jobs(check):
    bad = {
        '{"text": ': "is not JSON (Expecting value)",
        "[1]": "is not a JSON object",
        '{"text": "caf\udce9"}': "is not UTF-8",
        row(1, text=None): "has no string `text`",
        row(1, latent=""): "has no string `latent`",
        row(1, text_fea=7): "has no string `text_fea`",
        row(1, latent="model"): "model cannot be read (Is a directory)",
        row(1, text="other", text_fea="./f1.pt"): "f1.pt is also the file of line 1, which has another `text`",
        row(1, video="9.mp4"): "l1.pt is also the file of line 1, which has another `video`",
    }
    annotate(*[row(1)] * 195, "", *bad)
    status, lines = check()
    assert (status, lines[-1], len(lines)) == (1, "204 rows, 9 bad.", 11)
    for number, (line, problem) in enumerate(zip(lines, bad.values()), 197):
        assert line.startswith(f"clips.jsonl:{number}: {problem}")
    assert check("--jobs", "2") == (status, lines)


def test_an_untidy_file_reads_like_a_clean_one(check):
    annotate("\ufeff\r", *(f"{row(number)}\r\n \t\r" for number in range(1, 5)), "\ufeff" + row(5))
    assert check() == (0, ["5 rows, 0 bad. Ready to train."])
    os.remove("l2.pt")
    assert check()[1][0] == "clips.jsonl:4: l2.pt is missing"


def test_the_null_embedding_is_checked_where_it_is_needed(check):
    torch.save(features(prompt_embed=latent(1, 6, 9)), "null_text_fea.pt")
    status, (found, summary) = check()
    assert (status, summary) == (1, "5 rows, 0 bad.")
    assert "null_text_fea.pt has a `prompt_embed` of shape (1, 6, 9)" in found
    assert "--null_only" in found
    assert check("--null_text_fea", "f1.pt")[0] == check("--cfg_rate", "0")[0] == 0
    torch.save(features(tokens=7), "f4.pt")
    assert check("--cfg_rate", "0")[1][0] == "clips.jsonl:4: its features have 7 tokens, but line 1 has 6"
    assert check("--load_text_encoder")[0] == 0


def test_too_few_clips_for_a_batch(check):
    assert check("--gpus", "2") == (
        1,
        ["Too few good clips: each of 2 GPU(s) gets 3, but a batch needs 4.", "5 rows, 0 bad."],
    )
    annotate()
    assert "gets 0" in check()[1][0]


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        ("--anno_file gone", "cannot read gone (No such file or directory); check --anno_file"),
        ("--anno_file model", "model is not a file"),
        ("--anno_file wide", "is UTF-16"),
        ("--model_path gone", "check --model_path and --model_variant"),
    ],
)
def test_a_wrong_call_names_its_cause(capsys, flags, reason):
    Path("wide").write_text(row(1), encoding="utf-16")
    assert main([*FLAGS, *flags.split()]) == 2
    assert reason in capsys.readouterr().err


def test_the_command_shows_progress_and_never_imports_torch():
    Path("torch.py").write_text("raise SystemExit('torch was imported')")
    command = [sys.executable, "-m", "diffmend_plugins.pyramid_flow.check", *FLAGS]
    done = subprocess.run(command, env={"PYTHONPATH": str(ROOT / "plugins")}, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "5 rows, 0 bad. Ready to train.\n")
    assert done.stderr.startswith("checked 1 of 5 rows, 0 bad\n")


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32, torch.float64])
def test_the_reader_agrees_with_torch_on_views(dtype):
    whole = torch.randn(4, 5, 6, generator=torch.Generator().manual_seed(0)).to(dtype)
    whole[0, 0, 0], whole[3, 4, 5], whole[1, 1, 1] = torch.nan, -torch.inf, torch.finfo(dtype).max
    views = [whole, whole[1:3], whole.permute(2, 0, 1)[1:, :3], whole[:, ::2, 1::2], torch.nn.Parameter(whole[1])]
    torch.save(dict(enumerate(views)), "views.pt")
    for view, read in zip(views, read_tensors("views.pt").values()):
        assert read.shape == view.shape
        assert read.bits.tobytes() == view.detach().contiguous().view(torch.uint8).numpy().tobytes()
        assert read.flaw() == ("" if view.isfinite().all() else "NaN or infinity")


def test_the_format_before_zip_files_is_named():
    torch.save(latent(), "old.pt", _use_new_zipfile_serialization=False)
    with pytest.raises(UnreadableError, match=r"torch 1\.6 or later"):
        read_tensors("old.pt")


FLOAT8 = [getattr(torch, name) for name in dir(torch) if name.startswith("float8")]
EXTRAS = [torch.Size([1]), torch.float16, torch.device("cpu"), {1}, b"bytes", 1j, Counter("a"), range(3)]


@pytest.mark.filterwarnings("ignore:Detected pickle protocol")
@pytest.mark.parametrize(
    ("saved", "protocol"),
    [*((features(), protocol) for protocol in range(1, 6)), *((features(mine=each), 2) for each in EXTRAS)],
)
def test_a_file_passes_if_torch_loads_it(check, saved, protocol):
    torch.save(saved, "f3.pt", pickle_protocol=protocol)
    try:
        torch.load("f3.pt")
    except pickle.UnpicklingError:
        assert check()[0] == 1
    else:
        assert check()[0] == int(isinstance(saved.get("mine"), range))  # which only the unsafe loader takes


@pytest.mark.skipif(torch.__version__ < "2.2", reason="it cannot save float8")
@pytest.mark.parametrize("dtype", FLOAT8, ids=str)
def test_float8_is_read_as_torch_reads_it(dtype):
    values = torch.arange(256, dtype=torch.uint8).view(dtype)
    torch.save(dict(enumerate(values.split(1))), "values.pt")
    broken = [each.flaw() == "NaN or infinity" for each in read_tensors("values.pt").values()]
    assert broken == (~values.float().isfinite()).tolist()


def film(number, frames, rate=24, latent_frames=3):
    video = cv2.VideoWriter(f"{number}.avi", cv2.VideoWriter_fourcc(*"MJPG"), rate, (16, 16))
    for _ in range(frames):
        video.write(torch.zeros(16, 16, 3, dtype=torch.uint8).numpy())
    video.release()
    torch.save(latent(1, 16, latent_frames, 48, 80), f"l{number}.pt")


@pytest.mark.parametrize(
    ("clip", "picked", "warnings"),
    [
        ((17,), None, []),
        ((24, 23.976), None, []),
        ((17, 25), None, []),
        ((17, 30), None, ["gives 30 frames a second, and the model plays 24"]),
        ((20, 48, 2), None, ["gives 10 frames, of which 9 are trained on; a full clip has 17"]),
        ((17, 12), None, ["gives 12 frames a second, and the model plays 24"]),
        ((16, 24, 2), None, ["gives 16 frames, of which 9 are trained on; a full clip has 17"]),
        ((8, 60, 1), None, ["gives 8 frames, of which 1 are trained on; a full clip has 17"]),
        ((25,), None, ["gives 25 frames, of which 17 are trained on"]),
        ((17, 24, 2), None, ["gives 17 frames, but its latent holds 9; a full clip has 17"]),
        ((40, 48), list(range(0, 34, 2)), []),
        ((40, 24), list(range(0, 34, 2)), ["gives 12 frames a second, and the model plays 24"]),
        ((12, 24, 2), list(range(17)), ["gives 12 frames, of which 9 are trained on; a full clip has 17"]),
        ((17,), "all", ["is no video that OpenCV reads, or has none of the row's `frames`"]),
    ],
)
def test_a_clip_that_is_not_what_the_extractor_assumes_is_a_warning(check, clip, picked, warnings):
    film(2, *clip)
    annotate(row(1), row(2, video="2.avi", **{"frames": picked} if picked else {}), row(3), row(4))
    status, lines = check("--max_frames", "3")
    assert lines[: len(warnings)] == [f"clips.jsonl:2: warning: 2.avi {each}" for each in warnings]
    assert (status, len(lines), lines[-1]) == (0, 2 * len(warnings) + 1, "4 rows, 0 bad. Ready to train.")


def test_a_full_clip_has_121_frames_and_warnings_are_counted(check):
    film(1, 121, latent_frames=16)
    film(2, 120, latent_frames=15)
    Path("3.mp4").write_text("no video")
    annotate(row(1, video="1.avi"), *[row(2, video="2.avi")] * 12, row(3))
    _, lines = check()
    assert lines[0].endswith(":2: warning: 2.avi gives 120 frames, of which 113 are trained on; a full clip has 121")
    assert lines[10].startswith("clips.jsonl:14: warning: 3.mp4 is no video")
    assert [line[:34] for line in lines[11:13]] == [
        "Warning: 12 of 14 clips are short,",
        "Warning: 1 of 14 clips give no fra",
    ]


def test_without_opencv_it_says_what_was_not_checked(check, monkeypatch):
    film(1, 9)
    annotate(*[row(1, video="1.avi")] * 4)
    monkeypatch.setitem(sys.modules, "cv2", None)
    status, (warning, _) = check()
    assert (status, "4 of 4 clips were not checked" in warning) == (0, True)


def test_videos_that_are_gone_are_counted_aside(capsys):
    assert main([*FLAGS, "--jobs", "1"]) == 0
    out, err = capsys.readouterr()
    assert (out, "5 videos were not found" in err) == ("5 rows, 0 bad. Ready to train.\n", True)
