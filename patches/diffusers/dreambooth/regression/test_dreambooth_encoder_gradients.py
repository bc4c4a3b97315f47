from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest
from safetensors.torch import load_file


# transformers 5 has other defaults, which hide the fault.
LIKE_TRANSFORMERS_4 = """
import transformers
enable = transformers.PreTrainedModel.gradient_checkpointing_enable
def enable_reentrant(model):
    enable(model, {"use_reentrant": True})
    model.get_input_embeddings()._forward_hooks.clear()
transformers.PreTrainedModel.gradient_checkpointing_enable = enable_reentrant
"""


class TestEncoderGradients(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `AssertionError: the text encoder is not trained`.
    def test_a_checkpointed_text_encoder_is_trained(self, tmp_path):
        flags = f"--seed 0 {INSTANCE_DATA} --max_train_steps 1 --train_text_encoder --gradient_checkpointing"
        self.train(tmp_path, flags, LIKE_TRANSFORMERS_4)

        saved = load_file(tmp_path / LORA_WEIGHTS)
        ups = [saved[name] for name in saved if name.startswith("text_encoder.") and ".up." in name]
        assert any(up.any() for up in ups), "the text encoder is not trained"
