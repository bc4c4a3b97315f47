import torch
from regression_setup import UNET, ScriptTest, calls_of, captioned, grey_images


class TestPooledDropout(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix_sdxl.py"

    # Without the fix, it fails with `AssertionError: the pooled embedding is kept`.
    def test_a_dropped_prompt_has_no_pooled_embedding_of_its_own(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 4 --conditioning_dropout_prob 0.5
            """
        (steps,) = calls_of([UNET], self, tmp_path, flags)

        pooled = torch.cat([step["added_cond_kwargs"]["text_embeds"] for step in steps])
        assert len(pooled.unique(dim=0)) == 1, "the pooled embedding is kept"
