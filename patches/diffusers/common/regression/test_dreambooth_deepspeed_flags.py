from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, train_with_deepspeed
from safetensors.torch import load_file


class TestDeepspeedFlags(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `the gradient was not clipped`.
    def test_max_grad_norm(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_train_steps 2 --lr_warmup_steps 0 --learning_rate 0.01 --max_grad_norm 1e-20"
        train_with_deepspeed(self, tmp_path, flags)

        # These start at 0, and so short a gradient drowns in Adam's epsilon.
        ups = [weight for name, weight in load_file(tmp_path / LORA_WEIGHTS).items() if ".up." in name]
        assert max(weight.abs().max() for weight in ups) < 1e-9, "the gradient was not clipped"
