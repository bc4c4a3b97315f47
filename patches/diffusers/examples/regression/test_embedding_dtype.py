from regression_setup import ScriptTest, captioned, grey_images


class TestEmbeddingDtype(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/t2i_adapter/train_t2i_adapter_sdxl.py"

    # Without the fix, it fails with `same dtype`.
    def test_a_run_in_bfloat16(self, tmp_path):
        data = captioned(grey_images(tmp_path), with_source=True)
        flags = f"""
            {data} --conditioning_image_column source
            --adapter_model_name_or_path hf-internal-testing/tiny-adapter --seed 0 --max_train_steps 2
            --mixed_precision bf16
            """
        self.train(tmp_path, flags)

        assert any((tmp_path / "out").rglob("*.safetensors"))
