import torch
from regression_setup import ENCODE, ScriptTest, calls_of, captioned, grey_images


class TestControlConditioning(ScriptTest):
    model = "DavyMorgan/tiny-sd3-pipe"
    script = "examples/controlnet/train_controlnet_sd3.py"

    # Without the fix, it fails with `AssertionError: the control image has another range`.
    def test_a_black_control_image_is_minus_one(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source
            --controlnet_model_name_or_path DavyMorgan/tiny-controlnet-sd3 --seed 0 --max_train_steps 4
            """
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags)

        control_images = torch.cat([call["input"] for call in encodes[1::2]])
        assert control_images.min() == -1, "the control image has another range"
