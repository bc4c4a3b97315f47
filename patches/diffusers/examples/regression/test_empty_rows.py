from regression_setup import ScriptTest, at_each_step, captioned, grey_images


CHECK = """
assert step["captions"] == [""] and step["prompt_embeds"].any(), "the caption is not the empty text"
"""


class TestEmptyRows(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/flux-control/train_control_lora_flux.py"

    # Without the fix, it fails with `AssertionError: the caption is not the empty text`.
    def test_a_dropped_caption_is_the_empty_text(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --seed 0 --max_train_steps 2 --proportion_empty_prompts 1
            """
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
