import textwrap

import torch
from regression_setup import AmusedTest


class TestEncoderClipping(AmusedTest):
    # Without the fix, it fails with `AssertionError: the gradient is longer`.
    def test_the_text_encoder_is_clipped(self, tmp_path):
        note = f"""
        from torch.optim.optimizer import register_optimizer_step_pre_hook as before_step
        gradients = lambda optimizer: [weight.grad for weight in optimizer.param_groups[-1]["params"]]
        before_step(lambda optimizer, *_: torch.save(gradients(optimizer), "{tmp_path}/gradients"))
        """
        self.train(tmp_path, "--train_text_encoder --max_grad_norm 1e-7 --max_train_steps 1", textwrap.dedent(note))

        norms = [gradient.norm() for gradient in torch.load(tmp_path / "gradients") if gradient is not None]
        assert max(norms) <= 1e-7, "the gradient is longer"
