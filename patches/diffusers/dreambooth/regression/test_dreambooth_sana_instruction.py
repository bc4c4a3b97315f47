import inspect

from regression_setup import INSTANCE_DATA, ScriptTest, calls_of

from diffusers import SanaPipeline


class TestSanaInstruction(ScriptTest):
    model = "hf-internal-testing/tiny-sana-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sana.py"

    # Without the fix, it fails with `the instruction is not that of the pipeline`.
    def test_the_default_instruction(self, tmp_path):
        flags = f"{INSTANCE_DATA} --resolution 32 --max_sequence_length 16 --max_train_steps 1"
        (encodings,) = calls_of(["diffusers.SanaPipeline.encode_prompt"], self, tmp_path, flags)

        default = inspect.signature(SanaPipeline.__call__).parameters["complex_human_instruction"].default
        assert encodings[0]["complex_human_instruction"] == default, "the instruction is not that of the pipeline"
