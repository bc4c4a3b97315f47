import runpy
import sys

from pyramid_dit.mmdit_modules import PyramidDiffusionMMDiT
from regression_setup import SIZES, TRAINER


# Without the fix, it fails with `AssertionError: The flash attention does not support temporal causal`.
def test_mmdit_can_be_built_with_flash_attention(tmp_path, monkeypatch):
    dit = PyramidDiffusionMMDiT(num_layers=2, num_attention_heads=1, caption_projection_dim=64, **SIZES)
    dit.save_pretrained(tmp_path / "diffusion_transformer_384p")
    flags = f"--model_name pyramid_mmdit --model_path {tmp_path} --use_flash_attn"
    monkeypatch.setattr(sys, "argv", [TRAINER, *flags.split()])
    trainer = runpy.run_path(TRAINER)

    runner = trainer["build_model_runner"](trainer["get_args"]())

    assert runner.dit.use_flash_attn and not runner.dit.use_temporal_causal
