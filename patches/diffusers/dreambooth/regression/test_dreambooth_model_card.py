from regression_setup import INSTANCE_DATA, ScriptTest


class TestModelCard(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py"

    # Without the fix, it fails with `there is no model card`.
    def test_the_model_card_is_saved(self, tmp_path):
        self.train(tmp_path, f"{INSTANCE_DATA} --max_train_steps 1")

        assert (tmp_path / "out/README.md").is_file(), "there is no model card"
        assert "TOK" in (tmp_path / "out/README.md").read_text()
