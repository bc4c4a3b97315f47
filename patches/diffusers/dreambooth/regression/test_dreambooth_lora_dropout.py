from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest
from safetensors.torch import load_file


class TestLoraDropout(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `validation has changed the weights`.
    def test_validation_changes_no_weight(self, tmp_path):
        flags = f"{INSTANCE_DATA} --seed 0 --lora_dropout 0.5 --num_train_epochs 2 --lr_warmup_steps 0"
        self.train(tmp_path / "plain", flags)
        validation = "--validation_prompt TOK --validation_epochs 1 --num_validation_images 1"
        self.train(tmp_path / "validated", f"{flags} {validation}")

        plain, validated = (load_file(tmp_path / name / LORA_WEIGHTS) for name in ("plain", "validated"))
        assert all(validated[name].equal(plain[name]) for name in plain), "validation has changed the weights"
