from regression_setup import ScriptTest, at_each_step, captioned, tall_image


CHECK = """
seen.append(tuple(step["add_time_ids"][0].tolist()))
assert len(set(seen)) == 1, "the coordinates are drawn anew"
"""


class TestToldCrops(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/text_to_image/train_text_to_image_sdxl.py"

    # Without the fix, it fails with `AssertionError: the coordinates are drawn anew`.
    def test_one_latent_has_one_crop(self, tmp_path):
        data = captioned(tall_image(tmp_path))
        flags = f"{data} --seed 0 --max_train_steps 4"
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
