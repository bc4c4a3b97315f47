import sys

from safetensors.torch import load_file


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it. Autocast widens a layer norm on a GPU, but not on a CPU.
AS_ON_A_GPU = """
import runpy, sys, torch
layer_norm = torch.layer_norm
def widened(rows, shape, weight, bias, *more):
    return layer_norm(rows.float(), shape, weight.float(), bias.float(), *more).to(rows.dtype)
torch.layer_norm = widened
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestTokenDtype(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    def train(self, output, more=""):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {output} --seed 0
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_train_steps 1 --lr_warmup_steps 0 --mixed_precision bf16 --train_text_encoder_ti
            --train_text_encoder_ti_frac 1 {more}
            """.split()
        run_command([*self._launch_args, str(output.parent / "start.py"), self.script, *flags])

    def test_the_tokens_follow_their_learning_rate(self, tmp_path):
        (tmp_path / "start.py").write_text(AS_ON_A_GPU)
        for name, rate in [("slow", 0.01), ("fast", 0.1)]:
            self.train(tmp_path / name, f"--text_encoder_lr {rate}")

        slow, fast = (load_file(tmp_path / name / f"{name}_emb.safetensors")["clip_l"] for name in ["slow", "fast"])
        assert not slow.equal(fast), "the tokens are not trained"
