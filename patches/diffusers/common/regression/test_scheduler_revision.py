from regression_setup import ScriptTest, captioned, grey_images


SPY = """
from diffusers import DDPMScheduler
def checked(*args, revision=None, **kwargs):
    assert revision == "other", "the scheduler is loaded from the default branch"
    open(sys.argv[sys.argv.index("--output_dir") + 1] + "/asked", "w").close()
    sys.exit()
DDPMScheduler.from_pretrained = checked
"""


class TestSchedulerRevision(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image_lora.py"

    # Without the fix, it fails with `AssertionError: the scheduler is loaded from the default branch`.
    def test_the_scheduler_is_that_of_the_revision(self, tmp_path):
        self.train(tmp_path, f"{captioned(grey_images(tmp_path))} --max_train_steps 1 --revision other", before=SPY)

        assert (tmp_path / "out" / "asked").exists()
