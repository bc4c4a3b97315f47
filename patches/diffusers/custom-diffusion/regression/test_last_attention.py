from regression_setup import CustomDiffusionTest, calls_of


class TestLastAttention(CustomDiffusionTest):
    # Without the fix, it fails with `AssertionError: the last pipeline gets no trained layers`.
    def test_the_last_pipeline_has_the_layers(self, tmp_path):
        setter = "diffusers.UNet2DConditionModel.set_attn_processor"
        [calls] = calls_of([setter], self, tmp_path, f"{self.flags} {self.token}")

        assert len(calls) == 2, "the last pipeline gets no trained layers"
