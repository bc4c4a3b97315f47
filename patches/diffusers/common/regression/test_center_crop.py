from regression_setup import ENCODE, ScriptTest, calls_of, captioned, tall_image


class TestCenterCrop(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    # Without the fix, it fails with `AssertionError: the picture is squashed`.
    def test_the_ends_of_a_tall_image_are_cut_off(self, tmp_path):
        data = captioned(tall_image(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 2 --center_crop
            """
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags)

        assert max(call["input"].abs().max() for call in encodes) < 0.6, "the picture is squashed"
