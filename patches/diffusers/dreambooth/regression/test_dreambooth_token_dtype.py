import torch
from regression_setup import INSTANCE_DATA, ScriptTest
from safetensors.torch import load_file


# Autocast widens a layer norm on a GPU, but not on a CPU.
AS_ON_A_GPU = """
layer_norm = torch.layer_norm
def widened(rows, shape, weight, bias, *more):
    return layer_norm(rows.float(), shape, weight.float(), bias.float(), *more).to(rows.dtype)
torch.layer_norm = widened
"""


class TestTokenDtype(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/advanced_diffusion_training/train_dreambooth_lora_sd15_advanced.py"

    # Without the fix, but with what it requires, it fails with `AssertionError: the tokens are not trained`.
    def test_the_tokens_follow_their_learning_rate(self, tmp_path):
        flags = f"""
            --seed 0 {INSTANCE_DATA} --max_train_steps 1 --lr_warmup_steps 0 --mixed_precision bf16
            --train_text_encoder_ti --train_text_encoder_ti_frac 1
            """
        tokens = []
        for rate in [0.01, 0.1]:
            self.train(tmp_path, f"{flags} --text_encoder_lr {rate}", before=AS_ON_A_GPU)
            tokens.append(load_file(tmp_path / "out/out_emb.safetensors")["clip_l"].clone())

        assert not torch.equal(*tokens), "the tokens are not trained"
