import torch
from regression_setup import UNET, ScriptTest, calls_of, captioned, grey_images


class TestEmptyPrompts(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `AssertionError: the draw is made once`.
    def test_a_caption_comes_and_goes(self, tmp_path):
        data = captioned(grey_images(tmp_path))
        flags = f"{data} --seed 0 --max_train_steps 12 --max_train_samples 1 --proportion_empty_prompts 0.5"
        (steps,) = calls_of([UNET], self, tmp_path, flags)

        texts = torch.cat([step["encoder_hidden_states"] for step in steps])
        assert len(texts.unique(dim=0)) == 2, "the draw is made once"
