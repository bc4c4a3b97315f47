import pytest
from regression_setup import INSTANCE_DATA, ScriptTest
from safetensors.torch import load_file


class TestProdigyTokens(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py"

    # Without the fix, it fails with `Setting different lr values`.
    def test_prodigy_with_textual_inversion(self, tmp_path):
        pytest.importorskip("prodigyopt")
        (tmp_path / f"out{tmp_path}").mkdir(parents=True)  # where the script saves the tokens, if given a path
        flags = "--train_text_encoder_ti --train_text_encoder_ti_frac 1 --optimizer prodigy --learning_rate 1"
        self.train(tmp_path, f"{INSTANCE_DATA} --max_train_steps 2 --lr_warmup_steps 0 {flags}")

        (file,) = tmp_path.rglob("*_emb.safetensors")
        assert all(tokens.isfinite().all() for tokens in load_file(file).values())
