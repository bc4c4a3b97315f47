from regression_setup import ScriptTest, captioned, grey_images


SPY = """
import os
from transformers import CLIPTextModel
load = CLIPTextModel.from_pretrained
def changed(*args, **kwargs):
    model = load(*args, **kwargs)
    next(model.parameters()).data *= int(os.environ["SCALE"])
    return model
CLIPTextModel.from_pretrained = changed
"""


class TestStaleCache(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `AssertionError: the old embeddings are used`.
    def test_other_weights_get_a_cache_of_their_own(self, tmp_path, monkeypatch):
        data = captioned(grey_images(tmp_path))
        flags = f"{data} --seed 0 --max_train_steps 1"
        for scale in ("1", "2"):
            monkeypatch.setenv("SCALE", scale)
            self.train(tmp_path, flags, before=SPY)

        assert len(list((tmp_path / "cache").rglob("cache-*.arrow"))) == 3, "the old embeddings are used"
