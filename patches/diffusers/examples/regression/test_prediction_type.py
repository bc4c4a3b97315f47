import json

from regression_setup import ScriptTest, captioned, grey_images


class TestPredictionType(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image.py"

    # Without the fix, it fails with `AssertionError: the saved scheduler has another type`.
    def test_the_saved_scheduler_has_the_trained_type(self, tmp_path):
        data = captioned(grey_images(tmp_path))
        flags = f"{data} --max_train_steps 1 --prediction_type v_prediction"
        self.train(tmp_path, flags)

        saved = json.loads((tmp_path / "out/scheduler/scheduler_config.json").read_text())
        assert saved["prediction_type"] == "v_prediction", "the saved scheduler has another type"
