from PIL import Image
from regression_setup import ENCODE, ScriptTest, calls_of


class TestPictureFormats(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `a picture is not the grey that it shows`.
    def test_sixteen_bits_and_transparency(self, tmp_path):
        (tmp_path / "data").mkdir()
        Image.new("I;16", (64, 64), 128 * 257).save(tmp_path / "data/deep.png")
        Image.new("RGBA", (64, 64), (0, 0, 0, 127)).save(tmp_path / "data/glass.png")
        flags = f"--instance_data_dir {tmp_path}/data --instance_prompt TOK --max_train_steps 2"
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags)

        assert all(call["input"].abs().max() < 0.02 for call in encodes), "a picture is not the grey that it shows"
