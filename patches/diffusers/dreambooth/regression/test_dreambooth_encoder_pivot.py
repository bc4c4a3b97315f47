from regression_setup import INSTANCE_DATA, ScriptTest
from safetensors.torch import load_file


class TestEncoderPivot(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    # Without the fix, it fails with `AssertionError: the text encoder is still trained`.
    def test_the_encoder_stops_at_its_share(self, tmp_path):
        flags = f"""
            --seed 0 {INSTANCE_DATA} --max_train_steps 4 --checkpointing_steps 2 --train_text_encoder
            --train_text_encoder_frac 0.5
            """
        self.train(tmp_path, flags)

        half = load_file(tmp_path / "out/checkpoint-2/pytorch_lora_weights.safetensors")
        last = load_file(tmp_path / "out/checkpoint-4/pytorch_lora_weights.safetensors")
        names = [name for name in half if name.startswith("text_encoder")]
        assert names
        assert all(half[name].equal(last[name]) for name in names), "the text encoder is still trained"
