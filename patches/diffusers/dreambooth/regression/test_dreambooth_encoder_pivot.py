import sys

from safetensors.torch import load_file


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestEncoderPivot(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 4 --checkpointing_steps 2 --train_text_encoder
            --train_text_encoder_frac 0.5 {more}
            """.split()
        run_command([*self._launch_args, self.script, *flags])

    def test_the_encoder_stops_at_its_share(self, tmp_path):
        self.train(tmp_path)

        half, last = (
            load_file(tmp_path / f"checkpoint-{step}" / "pytorch_lora_weights.safetensors") for step in [2, 4]
        )
        names = [name for name in half if name.startswith("text_encoder")]
        assert names
        assert all(half[name].equal(last[name]) for name in names), "the text encoder is still trained"
