from regression_setup import LORA_WEIGHTS, ScriptTest, captioned, grey_images
from safetensors.torch import load_file


class TestNormNames(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/flux-control/train_control_lora_flux.py"

    # Without the fix, it fails with `AssertionError: the prefix is doubled`.
    def test_the_norms_have_one_prefix(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"{data} --conditioning_image_column source --max_train_steps 1 --train_norm_layers"
        self.train(tmp_path, flags)

        names = [name for name in load_file(tmp_path / LORA_WEIGHTS) if "norm_q" in name]
        assert names and not any(name.startswith("transformer.transformer.") for name in names), (
            "the prefix is doubled"
        )
