from regression_setup import CogVideoXTest, write_clips

from diffusers import CogVideoXPipeline


class TestLoraAlpha(CogVideoXTest):
    # Without the fix, it fails with `AssertionError: the LoRA loads at another strength`.
    def test_the_lora_loads_at_its_strength(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data")
        self.train(tmp_path, "--rank 4 --lora_alpha 8")

        pipeline = CogVideoXPipeline.from_pretrained(tmp_path / "base")
        pipeline.load_lora_weights(tmp_path / "out", adapter_name="mine")
        layer = pipeline.transformer.transformer_blocks[0].attn1.to_q
        assert layer.scaling["mine"] == 2, "the LoRA loads at another strength"
