import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestEmbeddingPath(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    def test_the_learned_tokens_are_saved_under_a_path(self, tmp_path):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 2 --train_text_encoder_ti
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert (tmp_path / "out" / "out_emb.safetensors").is_file()
