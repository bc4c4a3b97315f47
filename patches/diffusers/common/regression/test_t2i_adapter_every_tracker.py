from regression_setup import ScriptTest, captioned, grey_images


TWO_TRACKERS = """
import accelerate, types
writer = types.SimpleNamespace(add_images=lambda *args, **kwargs: print("pictures were logged"))
tracker = types.SimpleNamespace(name="tensorboard", writer=writer, log=lambda *a, **k: None, finish=lambda: None)
accelerate.Accelerator.init_trackers = lambda self, *args, **kwargs: setattr(self, "trackers", [tracker] * 2)
"""


class TestEveryTracker(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/t2i_adapter/train_t2i_adapter_sdxl.py"

    # Without the fix, it fails with `a tracker got no pictures`.
    def test_both_trackers_get_the_pictures(self, tmp_path):
        data = grey_images(tmp_path)
        flags = f"""
            {captioned(data, with_source=True)} --conditioning_image_column source --max_train_steps 1
            --adapter_model_name_or_path hf-internal-testing/tiny-adapter --validation_steps 1
            --validation_prompt toy --validation_image {data}/0.png --num_validation_images 1
            """
        logged = self.train(tmp_path, flags, TWO_TRACKERS).count("pictures were logged")

        assert logged == 2, "a tracker got no pictures"
