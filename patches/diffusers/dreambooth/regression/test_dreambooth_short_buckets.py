from regression_setup import INSTANCE_DATA, ScriptTest, calls_of


class TestShortBuckets(ScriptTest):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    # Without the fix, it fails with `ZeroDivisionError`.
    def test_fewer_images_than_a_batch(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --train_batch_size 3 --max_train_steps 2 --center_crop"
        (encodes,) = calls_of(["diffusers.AutoencoderKLQwenImage.encode"], self, tmp_path, flags)

        assert len(encodes[0]["input"].unique(dim=0)) == 2, "one of the two images is left out"
