from regression_setup import DistillationTest, captioned, grey_images

from diffusers import DiffusionPipeline


class TestLoraKeys(DistillationTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/consistency_distillation/train_lcm_distill_lora_sdxl.py"

    # Without the fix, it fails with `AssertionError: the attention layers are lost`.
    def test_the_lora_loads_whole(self, tmp_path):
        self.train(tmp_path, f"{captioned(grey_images(tmp_path))} --lora_rank 4 --max_train_steps 1")

        pipeline = DiffusionPipeline.from_pretrained(self.model)
        pipeline.load_lora_weights(tmp_path / "out")
        names = [name for name, _ in pipeline.unet.named_parameters()]
        assert any("to_q.lora_A" in name for name in names), "the attention layers are lost"
