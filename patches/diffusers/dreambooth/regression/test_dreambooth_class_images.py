from PIL import Image
from regression_setup import INSTANCE_DATA, ScriptTest


class TestClassImages(ScriptTest):
    model = "hf-internal-testing/tiny-flux-kontext-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux_kontext.py"

    # Without the fix, it fails with `AssertionError: the epoch leaves class images out`.
    def test_an_epoch_covers_every_class_image(self, tmp_path):
        (tmp_path / "class").mkdir()
        for number in range(4):
            Image.new("RGB", (64, 64), (40 * number, 0, 0)).save(tmp_path / "class" / f"{number}.png")
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --num_train_epochs 1 --checkpointing_steps 1
            --with_prior_preservation --class_data_dir {tmp_path}/class --class_prompt toy --num_class_images 4
            """
        self.train(tmp_path, flags)

        assert len(list((tmp_path / "out").glob("checkpoint-*"))) == 4, "the epoch leaves class images out"
