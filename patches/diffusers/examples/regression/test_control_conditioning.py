from regression_setup import ScriptTest, at_each_step, captioned, grey_images


CHECK = """
seen.append(step["batch"]["conditioning_pixel_values"].min())
assert len(seen) < 4 or min(seen) == -1, "the control image has another range"
"""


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
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
