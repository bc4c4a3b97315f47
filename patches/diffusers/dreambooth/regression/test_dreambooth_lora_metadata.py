import json

from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest
from safetensors import safe_open


class TestLoraMetadata(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    # Without the fix, it fails with `the file has settings that an older peft may lack`.
    def test_the_metadata_has_no_defaults(self, tmp_path):
        self.train(tmp_path, f"{INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 1 --rank 2 --lora_alpha 8")

        with safe_open(tmp_path / LORA_WEIGHTS, "pt") as file:
            settings = json.loads(file.metadata()["lora_adapter_metadata"])
        assert len(settings) == 5, "the file has settings that an older peft may lack"
        assert (settings["transformer.r"], settings["transformer.lora_alpha"]) == (2, 8)
