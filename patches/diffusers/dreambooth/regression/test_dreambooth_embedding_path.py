from regression_setup import INSTANCE_DATA, ScriptTest


class TestEmbeddingPath(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    # Without the fix, it fails with `SafetensorError`.
    def test_the_learned_tokens_are_saved_under_a_path(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_train_steps 2 --train_text_encoder_ti"
        self.train(tmp_path, flags)

        assert (tmp_path / "out" / "out_emb.safetensors").is_file()
