"""The helpers that patches copy for checkpoints, tables of rows, DeepSpeed's config and saved names."""

import json
from types import SimpleNamespace

import datasets
import pytest
import torch
from peft import LoraConfig
from safetensors import safe_open
from safetensors.torch import save_file

from diffmend_plugins.checkpoints import is_whole_checkpoint
from diffmend_plugins.saved_names import restore_clip_names, with_clip_level, without_defaults
from diffmend_plugins.table_rows import check_rows
from diffmend_plugins.zero_config import align_deepspeed_config


@pytest.mark.parametrize("cut_off", ["optimizer.bin", "random_states_0.pkl"])
def test_a_checkpoint_with_a_file_that_was_cut_off_is_passed_over(tmp_path, cut_off):
    folder = tmp_path / "checkpoint-5"
    folder.mkdir()
    for name in ("optimizer.bin", "random_states_0.pkl"):
        torch.save({}, folder / name)
    assert is_whole_checkpoint(str(tmp_path), folder.name)
    (folder / cut_off).write_bytes((folder / cut_off).read_bytes()[:-30])
    with pytest.warns(UserWarning, match="Passing over .*checkpoint-5"):
        assert not is_whole_checkpoint(str(tmp_path), folder.name)


@pytest.mark.parametrize("name", ["checkpoints", "checkpoint-5-best", "checkpoint-5.zip", "checkpoint-"])
def test_a_copy_under_another_name_is_no_checkpoint(tmp_path, name):
    (tmp_path / name).mkdir()
    torch.save({}, tmp_path / name / "random_states_0.pkl")
    assert not is_whole_checkpoint(str(tmp_path), name)


def test_the_first_row_without_a_caption_is_named_in_any_chunk():
    def rows(*captions):
        return datasets.Dataset.from_dict({"text": captions, "number": [0] * len(captions)})

    check_rows(rows("a", ""), "text")
    with pytest.raises(ValueError, match="Row 3 .* has no 'text'"):
        check_rows(datasets.concatenate_datasets([rows("a", "b"), rows("c", None, None)]), "text")


@pytest.mark.parametrize(
    ("flag", "configured", "steps"), [(1, "auto", 1), (4, "auto", 4), (4, 1, 4), (1, 8, 8), (4, 8, 4)]
)
def test_the_script_and_deepspeed_accumulate_alike(flag, configured, steps):
    args = SimpleNamespace(gradient_accumulation_steps=flag, max_grad_norm=1.0)
    config = {"gradient_accumulation_steps": configured, "gradient_clipping": 0.5}
    align_deepspeed_config(config, args)
    assert (args.gradient_accumulation_steps, config) == (
        steps,
        {"gradient_accumulation_steps": steps, "gradient_clipping": 0.5},
    )


def test_only_the_first_text_encoder_is_renamed():
    others = {"text_encoder_2.text_model.encoder.layers.0": 2, "unet.text_encoder.layers.0": 3}
    usual, flat = (
        {"text_encoder.text_model.encoder.layers.0": 1, **others},
        {"text_encoder.encoder.layers.0": 1, **others},
    )
    assert with_clip_level(usual, True) == with_clip_level(flat, True) == usual
    assert with_clip_level(usual, False) == with_clip_level(flat, False) == flat


def test_the_settings_that_are_kept_give_the_same_config():
    config = LoraConfig(r=8, lora_alpha=8, use_dora=True, lora_dropout=0.1, target_modules=["to_q"])
    (kept,) = without_defaults({"unet": config.to_dict()}).values()
    assert kept.keys() == {"r", "lora_alpha", "use_dora", "lora_dropout", "target_modules", "rank_pattern"}
    assert LoraConfig(**kept) == config


def test_a_lora_of_a_peft_without_dora_is_saved(tmp_path):
    file = tmp_path / "pytorch_lora_weights.safetensors"
    save_file({"unet.to_q.lora_A.weight": torch.ones(2)}, file, {"format": "pt"})
    config = SimpleNamespace(r=4, lora_alpha=8, target_modules={"to_q"}, rank_pattern={}, bias="none")
    restore_clip_names(tmp_path, unet=SimpleNamespace(peft_config={"default": config}))
    with safe_open(file, "pt") as saved:
        settings = json.loads(saved.metadata()["lora_adapter_metadata"])
    assert settings == {"unet.r": 4, "unet.lora_alpha": 8, "unet.target_modules": ["to_q"], "unet.rank_pattern": {}}
