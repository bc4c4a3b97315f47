from regression_setup import FLUX, ScriptTest, calls_of, captioned, grey_images


class TestEmptyRows(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/flux-control/train_control_lora_flux.py"

    # Without the fix, it fails with `AssertionError: the caption is not the empty text`.
    def test_a_dropped_caption_is_the_empty_text(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --seed 0 --max_train_steps 2 --proportion_empty_prompts 1
            """
        encodings, steps = calls_of(["diffusers.FluxControlPipeline.encode_prompt", FLUX], self, tmp_path, flags)

        assert encodings[-1]["prompt"] == [""], "the caption is not the empty text"
        assert steps[-1]["encoder_hidden_states"].equal(encodings[-1]["result"][0])
