import runpy
import sys

from transformers import AutoTokenizer, GPT2Config, GPT2LMHeadModel

from diffusers import BlockRefinementScheduler


class TestFreshMasks:
    script = "examples/discrete_diffusion/train_llada2.py"

    # Without the fix, it fails with `AssertionError: both batches have the same mask`.
    def test_two_batches_of_one_update(self, tmp_path, monkeypatch):
        tokenizer = AutoTokenizer.from_pretrained("hf-internal-testing/tiny-flux-pipe", subfolder="tokenizer")
        tokenizer.save_pretrained(tmp_path / "base")
        GPT2LMHeadModel(GPT2Config(n_embd=8, n_layer=1, n_head=1)).save_pretrained(tmp_path / "base")
        add_noise, results = BlockRefinementScheduler.add_noise, []

        def recorded(*args, **kwargs):
            results.append(add_noise(*args, **kwargs))
            return results[-1]

        flags = f"--model_name_or_path {tmp_path}/base --output_dir {tmp_path}/out --use_dummy_data"
        flags += " --gradient_accumulation_steps 2 --max_train_steps 1"
        monkeypatch.setattr(BlockRefinementScheduler, "add_noise", recorded)
        monkeypatch.setattr(sys, "argv", [self.script, *flags.split()])
        runpy.run_path(self.script, run_name="__main__")

        first, second = (result[2] for result in results)
        assert not first.equal(second), "both batches have the same mask"
