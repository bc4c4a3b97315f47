from regression_setup import ScriptTest, captioned, grey_images, save_cogview4


# The run ends once its first caption is encoded.
WITHOUT_CUDA = """
import os
os.environ["CUDA_VISIBLE_DEVICES"] = ""
import diffusers
diffusers.CogView4Transformer2DModel.forward = lambda _, encoder_hidden_states, **__: (
    print("encoded on", encoder_hidden_states.device), sys.exit()
)
"""


class TestTextDevice(ScriptTest):
    model = None
    script = "examples/cogview4-control/train_control_cogview4.py"

    # Without the fix, it fails with `CUDA` or `NVIDIA`.
    def test_a_run_on_the_cpu(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"{save_cogview4(tmp_path)} {data} --conditioning_image_column source --max_train_steps 1"

        assert "encoded on cpu" in self.train(tmp_path, flags, before=WITHOUT_CUDA)
