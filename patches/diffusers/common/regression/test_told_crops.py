import torch
from regression_setup import UNET, ScriptTest, calls_of, captioned, tall_image


class TestToldCrops(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `AssertionError: the coordinates are drawn anew`.
    def test_one_latent_has_one_crop(self, tmp_path):
        data = captioned(tall_image(tmp_path))
        flags = f"{data} --seed 0 --max_train_steps 4"
        (steps,) = calls_of([UNET], self, tmp_path, flags)

        crops = torch.cat([step["added_cond_kwargs"]["time_ids"] for step in steps])
        assert len(crops.unique(dim=0)) == 1, "the coordinates are drawn anew"
