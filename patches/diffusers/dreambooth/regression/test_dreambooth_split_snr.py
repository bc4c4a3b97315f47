from regression_setup import CLASS_DATA, INSTANCE_DATA, ScriptTest, at_each_step


CHECK = """
def errors(prediction, target):
    return (step[prediction] - step[target]).square().mean(dim=(1, 2, 3))
snr = step["snr"][:2]
instance_loss = (errors("model_pred", "target") * snr.clamp(max=0.05) / snr).mean()
class_loss = errors("model_pred_prior", "target_prior").mean()
assert torch.isclose(loss, instance_loss + class_loss), "the loss has other weights"
"""


class TestSplitSnr(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth.py"

    # Without the fix, it fails with `must match` or `cannot be multiplied` or `is invalid for input`.
    def test_snr_gamma_with_prior_preservation(self, tmp_path):
        flags = f"{INSTANCE_DATA} --train_batch_size 2 --max_train_steps 2 {CLASS_DATA} --snr_gamma 0.05"
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert (tmp_path / "out" / "unet" / "diffusion_pytorch_model.safetensors").is_file()
