from regression_setup import ScriptTest, at_each_step, captioned, grey_images


CHECK = """
seen.append(step["prompt_embeds"].sum().item())
assert len(seen) < 12 or len(set(seen)) == 2, "the draw is made once"
"""


class TestEmptyPrompts(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `AssertionError: the draw is made once`.
    def test_a_caption_comes_and_goes(self, tmp_path):
        data = captioned(grey_images(tmp_path))
        flags = f"{data} --seed 0 --max_train_steps 12 --max_train_samples 1 --proportion_empty_prompts 0.5"
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
