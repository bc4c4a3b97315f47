import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestCacheDtype(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-sd3-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sd3.py"

    def test_the_latent_cache_under_mixed_precision(self, tmp_path):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --max_train_steps 2 --cache_latents
            --mixed_precision bf16
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
