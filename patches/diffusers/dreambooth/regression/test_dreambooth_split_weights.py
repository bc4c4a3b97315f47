from regression_setup import CLASS_DATA, INSTANCE_DATA, LORA_WEIGHTS, ScriptTest, at_each_step


CHECK = """
instance_sigmas, class_sigmas = step["sigmas"].chunk(2)
instance_loss = ((step["model_pred"] - step["target"]) / instance_sigmas).square().mean()
class_loss = ((step["model_pred_prior"] - step["target_prior"]) / class_sigmas).square().mean()
assert torch.isclose(loss, instance_loss + class_loss), "a half has the weights of the other"
"""


class TestSplitWeights(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_each_half_of_the_batch_has_its_own_weights(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_batch_size 2 --max_train_steps 2 {CLASS_DATA} --do_edm_style_training"
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert (tmp_path / LORA_WEIGHTS).is_file()
