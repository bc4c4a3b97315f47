from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, at_each_step


CHECK = """
first, *others = step["batch"]["pixel_values"]
assert not all(first.equal(other) for other in others), "one of the two images is left out"
"""


class TestLeftoverImages(ScriptTest):
    model = "hf-internal-testing/tiny-flux-kontext-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux_kontext.py"

    # Without the fix, it fails with `ZeroDivisionError`.
    def test_fewer_images_than_a_batch(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --train_batch_size 3 --max_train_steps 2 --center_crop"
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert (tmp_path / LORA_WEIGHTS).is_file()
