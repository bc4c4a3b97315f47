from regression_setup import ENCODE, ScriptTest, calls_of, captioned, tall_image


class TestNoSquash(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/instruct_pix2pix/train_instruct_pix2pix.py"

    # Without the fix, it fails with `the picture is squashed`.
    def test_a_tall_picture(self, tmp_path):
        data = captioned(tall_image(tmp_path), with_source=True)
        flags = f"""
            {data} --original_image_column source --edited_image_column image --edit_prompt_column text --seed 0
            --max_train_steps 1
            """
        ((target, source),) = calls_of([ENCODE], self, tmp_path, flags)

        # The whole picture goes from -1 to 1, and a square is half of it.
        assert target["input"].max() - target["input"].min() < 1.05, "the picture is squashed"
        assert source["input"].equal(target["input"])
