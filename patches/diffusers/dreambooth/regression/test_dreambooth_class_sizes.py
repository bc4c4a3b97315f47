from PIL import Image
from regression_setup import INSTANCE_DATA, UNET, ScriptTest, calls_of


class TestClassSizes(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `AssertionError: the class row has another image's size`.
    def test_a_class_row_has_its_own_size_and_crop(self, tmp_path):
        (tmp_path / "class").mkdir()
        Image.new("RGB", (128, 192)).save(tmp_path / "class" / "tall.png")
        flags = f"""
            {INSTANCE_DATA} --max_train_steps 1 --center_crop --with_prior_preservation --class_prompt toy
            --num_class_images 1 --class_data_dir {tmp_path}/class
            """
        (steps,) = calls_of([UNET], self, tmp_path, flags)

        told = steps[0]["added_cond_kwargs"]["time_ids"][-1].tolist()
        assert told == [192, 128, 16, 0, 64, 64], "the class row has another image's size"
