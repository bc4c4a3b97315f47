import torch
from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, train_with_deepspeed
from safetensors.torch import load_file


class TestDeepspeedHooks(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `unexpected save model`.
    def test_it_saves_and_resumes(self, tmp_path):
        flags = f"{INSTANCE_DATA} --seed 0 --max_train_steps 3 --lr_warmup_steps 0 --checkpointing_steps 2"
        train_with_deepspeed(self, tmp_path, flags)
        unbroken = {name: weight.clone() for name, weight in load_file(tmp_path / LORA_WEIGHTS).items()}
        train_with_deepspeed(self, tmp_path, f"{flags} --resume_from_checkpoint latest")

        resumed = load_file(tmp_path / LORA_WEIGHTS)
        assert all(torch.allclose(resumed[name], unbroken[name], atol=1e-3) for name in unbroken)
        assert load_file(tmp_path / "out/checkpoint-2/pytorch_lora_weights.safetensors").keys() == unbroken.keys()
