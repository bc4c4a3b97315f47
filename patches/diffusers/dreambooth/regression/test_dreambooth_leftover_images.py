from regression_setup import ENCODE, INSTANCE_DATA, ScriptTest, calls_of


class TestLeftoverImages(ScriptTest):
    model = "hf-internal-testing/tiny-flux-kontext-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux_kontext.py"

    # Without the fix, it fails with `ZeroDivisionError`.
    def test_fewer_images_than_a_batch(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --train_batch_size 3 --max_train_steps 2 --center_crop"
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags)

        assert len(encodes[0]["input"].unique(dim=0)) == 2, "one of the two images is left out"
