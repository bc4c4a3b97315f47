from regression_setup import ScriptTest, grey_images


SPY = """
from transformers import CLIPTextModel
def checked(*args, variant=None, **kwargs):
    assert variant == "fp16", "the text encoder is loaded from the default files"
    open(sys.argv[sys.argv.index("--output_dir") + 1] + "/asked", "w").close()
    sys.exit()
CLIPTextModel.from_pretrained = checked
"""


class TestModelVariant(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/textual_inversion/textual_inversion.py"

    # Without the fix, it fails with `AssertionError: the text encoder is loaded from the default files`.
    def test_the_text_encoder_is_that_of_the_variant(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a
            --max_train_steps 1 --variant fp16
            """
        self.train(tmp_path, flags, before=SPY)

        assert (tmp_path / "out" / "asked").exists()
