from regression_setup import INSTANCE_DATA, ScriptTest


SPY = """
from functools import partialmethod
from diffusers import QwenImagePipeline
QwenImagePipeline.__call__ = partialmethod(QwenImagePipeline.__call__, height=64, width=64, num_inference_steps=2)
"""


class TestFinalValidation(ScriptTest):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    # Without the fix, it fails with `KeyError: 'prompt_embeds'`.
    def test_a_final_validation_prompt_alone(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 2 --final_validation_prompt toy
            --num_validation_images 1
            """
        self.train(tmp_path, flags, before=SPY)

        assert (tmp_path / "out" / "image_0.png").is_file()
