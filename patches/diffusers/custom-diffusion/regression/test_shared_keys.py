import textwrap

import torch
from regression_setup import TWO_PROCESSES, CustomDiffusionTest, grey_images


class TestSharedKeys(CustomDiffusionTest):
    # Without the fix, it fails with `AssertionError: each process has its own weights`.
    def test_two_processes(self, tmp_path):
        note = f"""
        from torch.optim.optimizer import register_optimizer_step_post_hook as after_step
        import os
        file = "{tmp_path}/weights-" + os.environ["RANK"]
        after_step(lambda optimizer, *_: torch.save(optimizer.param_groups[0]["params"][-1], file))
        """
        flags = f"{self.flags} {self.token} --instance_data_dir {grey_images(tmp_path)}"
        self.train(tmp_path, flags, textwrap.dedent(note), TWO_PROCESSES)

        first, second = (torch.load(tmp_path / f"weights-{rank}", map_location="cpu") for rank in (0, 1))
        assert first.equal(second), "each process has its own weights"
