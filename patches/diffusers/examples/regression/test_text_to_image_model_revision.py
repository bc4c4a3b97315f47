from regression_setup import ScriptTest, captioned, grey_images


class TestModelRevision(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image.py"

    # Without the fix, it fails with `TypeError: deprecate() got an unexpected keyword argument 'message'`.
    def test_it_trains_from_a_named_revision(self, tmp_path):
        flags = f"{captioned(grey_images(tmp_path))} --max_train_steps 1 --revision main"
        output = self.train(tmp_path, flags)

        assert "non_ema_revision" not in output, "it warns of a flag that was not given"
