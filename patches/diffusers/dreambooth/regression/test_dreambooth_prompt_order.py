from regression_setup import CLASS_DATA, INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, at_each_step


CHECK = """
first, second, third, fourth = step["prompt_embeds_input"]
assert first.equal(second) and third.equal(fourth), "an instance image has the class prompt"
"""


class TestPromptOrder(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `AssertionError: an instance image has the class prompt`.
    def test_the_prompts_come_in_the_order_of_the_images(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_batch_size 2 --max_train_steps 2 {CLASS_DATA}"
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert (tmp_path / LORA_WEIGHTS).is_file()
