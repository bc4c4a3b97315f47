import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from diffusers import StableDiffusionXLPipeline
generate = StableDiffusionXLPipeline.__call__
def checked(self, **options):
    assert "<s0>" in self.tokenizer.get_vocab(), "the pipeline lacks the new tokens"
    return generate(self, **{**options, "num_inference_steps": 1})
StableDiffusionXLPipeline.__call__ = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestValidationTokens(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sdxl_advanced.py"

    def test_every_picture_knows_the_new_tokens(self, tmp_path):
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 1 --train_text_encoder_ti --validation_prompt TOK
            --num_validation_images 1
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
