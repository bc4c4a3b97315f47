from regression_setup import ScriptTest, captioned, grey_images


SPY = """
from torch.optim.optimizer import register_optimizer_step_pre_hook
def check(optimizer, *_):
    norm = torch.stack([each.grad.norm() for each in optimizer.param_groups[0]["params"]]).norm()
    assert norm < 1.1e-6, "the gradient is not clipped"
register_optimizer_step_pre_hook(check)
"""


class TestClipLora(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/text_to_image/train_text_to_image_lora.py"

    # Without the fix, it fails with `AssertionError: the gradient is not clipped`.
    def test_the_gradient_is_clipped(self, tmp_path):
        data = captioned(grey_images(tmp_path))
        flags = f"{data} --seed 0 --max_train_steps 2 --max_grad_norm 1e-6"
        self.train(tmp_path, flags, before=SPY)

        assert any((tmp_path / "out").rglob("*.safetensors"))
