from regression_setup import ScriptTest, at_each_step, grey_images


CHECK = """
tables = step["optimizer"].param_groups[0]["params"]
assert all(each.dtype == torch.float32 for each in tables), "a table is in bfloat16"
"""


class TestTableDtype(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/textual_inversion/textual_inversion_sdxl.py"

    # Without the fix, it fails with `AssertionError: a table is in bfloat16`.
    def test_both_tables_are_in_float32(self, tmp_path):
        flags = f"""
            --train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a --repeats 1
            --seed 0 --max_train_steps 2 --mixed_precision bf16
            """
        self.train(tmp_path, flags, before=at_each_step(CHECK))

        assert any((tmp_path / "out").rglob("*.safetensors"))
