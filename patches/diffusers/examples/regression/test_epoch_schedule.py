from regression_setup import ScriptTest, captioned, grey_images


class TestEpochSchedule(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/controlnet/train_controlnet_flux.py"

    # Without the fix, it fails with `unsupported operand`.
    def test_a_run_of_epochs(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source --num_double_layers 1 --num_single_layers 1 --seed 0
            --num_train_epochs 1
            """
        self.train(tmp_path, flags)

        assert any((tmp_path / "out").rglob("*.safetensors"))
