from regression_setup import CLASS_DATA, INSTANCE_DATA, UNET, ScriptTest, calls_of


class TestPromptOrder(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `AssertionError: an instance image has the class prompt`.
    def test_the_prompts_come_in_the_order_of_the_images(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_batch_size 2 --max_train_steps 2 {CLASS_DATA}"
        (steps,) = calls_of([UNET], self, tmp_path, flags)

        first, second, third, fourth = steps[0]["encoder_hidden_states"]
        assert first.equal(second) and third.equal(fourth), "an instance image has the class prompt"
