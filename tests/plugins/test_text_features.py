import json
from argparse import Namespace

import pytest
import torch

from diffmend_plugins.text_features import first_text_fea_path, load_null_text_embeds, with_empty_caption

MODEL = Namespace(joint_attention_dim=8, pooled_projection_dim=4)


def features(length=6):
    shapes = {"prompt_embed": (1, length, 8), "prompt_attention_mask": (1, length), "pooled_prompt_embed": (1, 4)}
    return {key: torch.ones(shape) for key, shape in shapes.items()}


@pytest.fixture
def args(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my clips.jsonl").write_text(json.dumps({"text_fea": "a.pt"}) + "\n")
    torch.save(features(), "a.pt")
    torch.save(features(), "null_text_fea.pt")
    return Namespace(anno_file="my clips.jsonl", null_text_fea="", model_name="m", model_path="p", model_dtype="bf16")


def test_the_first_row_with_features_counts(tmp_path):
    path = tmp_path / "clips.jsonl"
    path.write_bytes(b'\xef\xbb\xbf\r\n{"text": "none"}\r\n{"text_fea": "x/1.pt"}\r\nnever read')
    assert first_text_fea_path(path) == "x/1.pt"


@pytest.mark.parametrize(
    ("rank", "null_only", "texts"), [(0, False, ["", "a"]), (1, False, ["a"]), (0, True, [""]), (1, True, [])]
)
def test_one_rank_adds_the_empty_caption(args, rank, null_only, texts):
    args.rank, args.null_only = rank, null_only
    assert [batch["text"][0] for batch in with_empty_caption([{"text": ["a"]}], args)] == texts


def test_format_1_is_a_feature_file_and_needs_no_first_row(args, tmp_path):
    (tmp_path / "a.pt").unlink()
    assert load_null_text_embeds(args, MODEL).keys() == features().keys()
    del args.anno_file
    args.null_text_fea = "null_text_fea.pt"
    assert load_null_text_embeds(args, MODEL).keys() == features().keys()


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (features(length=5), "has shape (1, 5, 8), but this run needs (6, 8)"),
        ({**features(), "pooled_prompt_embed": torch.ones(2, 4)}, "has shape (2, 4)"),
        ({**features(), "prompt_embed": torch.full((6, 8), torch.nan)}, "prompt_embed is not finite"),
        ({"prompt_embed": torch.ones(6, 8)}, "KeyError: 'prompt_attention_mask'"),
        ({**features(), "format_version": 2}, "format version 2"),
        (torch.ones(3), "Cannot use"),
        (Namespace(), "UnpicklingError"),
    ],
)
def test_a_misfit_names_the_cause_and_the_command(args, content, phrase):
    torch.save(content, "null_text_fea.pt")
    with pytest.raises(SystemExit) as stop:
        load_null_text_embeds(args, MODEL)
    assert phrase in stop.value.code
    assert stop.value.code.endswith(
        "--null_only --model_name m --model_path p --model_dtype bf16 --anno_file 'my clips.jsonl'"
    )


def test_a_bad_first_row_does_not_hide_a_misfit(args, tmp_path):
    (tmp_path / args.anno_file).write_text('{"text_fea": "gone.pt"}\n\n{"text_fea": "a.pt"}\n')
    torch.save(features(length=5), "null_text_fea.pt")
    with pytest.raises(SystemExit, match=r"this run needs \(6, 8\)"):
        load_null_text_embeds(args, MODEL)


def test_zeros_are_warned_about(args, capsys):
    torch.save({**features(), "prompt_embed": torch.zeros(6, 8)}, "null_text_fea.pt")
    load_null_text_embeds(args, MODEL)
    assert "prompt_embed in null_text_fea.pt is all zeros" in capsys.readouterr().out


def test_annotations_without_features(args, tmp_path):
    (tmp_path / args.anno_file).write_text('{"image": "a.png"}\n')
    with pytest.raises(SystemExit, match="train with --load_text_encoder"):
        load_null_text_embeds(args, MODEL)
