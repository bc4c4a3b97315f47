from regression_setup import BACKWARD, CustomDiffusionTest, calls_of


class TestAccumulateOnce(CustomDiffusionTest):
    # Without the fix, it fails with `AssertionError: each batch is a step`.
    def test_two_batches_to_a_step(self, tmp_path):
        [batches] = calls_of([BACKWARD], self, tmp_path, f"{self.flags} {self.token} --gradient_accumulation_steps 2")

        assert len(batches) == 4, "each batch is a step"
