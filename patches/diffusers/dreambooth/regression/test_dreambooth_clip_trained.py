import torch
from regression_setup import INSTANCE_DATA, ScriptTest


class TestClipTrained(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    # Without the fix, it fails with `AssertionError: the gradient is scaled down too far`.
    def test_the_trained_gradient_has_the_largest_norm(self, tmp_path):
        flags = f"""
            --seed 0 {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 1 --checkpointing_steps 1
            --train_text_encoder --max_grad_norm 0.001 --adam_beta1 0
            """
        self.train(tmp_path, flags)

        # With a beta of 0, Adam's first moment is the gradient itself.
        states = torch.load(tmp_path / "out/checkpoint-1/optimizer.bin")["state"].values()
        norm = torch.cat([state["exp_avg"].flatten() for state in states]).norm().item()
        assert abs(norm / 0.001 - 1) < 0.001, "the gradient is scaled down too far"
