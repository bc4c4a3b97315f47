from PIL import Image
from regression_setup import ENCODE, ScriptTest, calls_of


class TestClassInterpolation(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_flux.py"

    # Without the fix, it fails with `the class image was resized in another way`.
    def test_one_picture_is_the_same_as_instance_and_as_class(self, tmp_path):
        data = tmp_path / "data"
        data.mkdir()
        Image.effect_noise((96, 96), 64).save(data / "0.png")
        flags = f"--instance_data_dir {data} --instance_prompt TOK --max_train_steps 1"
        flags += f" --with_prior_preservation --class_data_dir {data} --class_prompt toy --num_class_images 1"
        (encoded,) = calls_of([ENCODE], self, tmp_path, flags)
        instance, of_class = encoded[0]["input"]

        assert instance.equal(of_class), "the class image was resized in another way"
