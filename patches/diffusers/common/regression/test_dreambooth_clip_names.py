import re

import transformers
from packaging import version
from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest
from safetensors.torch import load_file, save_file


class TestClipNames(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `the text encoder has started over`.
    def test_a_checkpoint_of_another_transformers(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_text_encoder --lr_warmup_steps 0 --checkpointing_steps 2 --max_train_steps 2"
        self.train(tmp_path, flags)
        file = tmp_path / "out/checkpoint-2/pytorch_lora_weights.safetensors"
        saved = {name: weight.clone() for name, weight in load_file(file).items()}
        # The names that the release on the other side of 5.6 gives.
        level = "" if version.parse(transformers.__version__) < version.parse("5.6") else "text_model."
        save_file({re.sub(r"(?<=^text_encoder\.)(text_model\.)?", level, name): saved[name] for name in saved}, file)
        self.train(tmp_path, f"{flags} --resume_from_checkpoint latest")

        resumed = load_file(tmp_path / LORA_WEIGHTS)
        assert all(resumed[name].equal(saved[name]) for name in saved), "the text encoder has started over"
