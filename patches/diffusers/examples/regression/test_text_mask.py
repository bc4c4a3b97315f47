from regression_setup import ScriptTest, calls_of, captioned, grey_images, save_cogview4


# The script names CUDA, which this machine may lack.
WHERE_IT_IS = "import accelerate, diffusers\nmove = diffusers.DiffusionPipeline.to\n"
WHERE_IT_IS += "diffusers.DiffusionPipeline.to = lambda self, _: move(self, accelerate.PartialState().device)"


class TestTextMask(ScriptTest):
    model = None
    script = "examples/cogview4-control/train_control_cogview4.py"

    # Without the fix, it fails with `The expanded size of the tensor`.
    def test_a_short_caption(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"{save_cogview4(tmp_path)} {data} --conditioning_image_column source --max_train_steps 1"
        forward = "diffusers.CogView4Transformer2DModel.forward"
        (steps,) = calls_of([forward], self, tmp_path, flags, before=WHERE_IT_IS)

        assert steps[0]["encoder_hidden_states"].shape[1] == 16
        assert "attention_mask" not in steps[0]
