from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest
from safetensors.torch import load_file


class TestCompiledModels(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    # Without the fix, it fails with `the keys have the wrapper's prefix`.
    def test_the_keys_are_those_of_the_unet(self, tmp_path):
        compiled = (
            "import os; os.environ['ACCELERATE_DYNAMO_BACKEND'] = 'eager'\ntorch.compiler.set_stance('force_eager')"
        )
        self.train(tmp_path, f"{INSTANCE_DATA} --max_train_steps 1", compiled)
        keys = load_file(tmp_path / LORA_WEIGHTS).keys()

        assert not any("_orig_mod" in key for key in keys), "the keys have the wrapper's prefix"
