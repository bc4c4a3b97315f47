from regression_setup import KandinskyTest, save_kandinsky


class TestNamedPrior(KandinskyTest):
    script = "examples/kandinsky2_2/text_to_image/train_text_to_image_decoder.py"

    # Without the fix, it fails with `were passed`.
    def test_a_decoder_without_a_model_card(self, tmp_path):
        save_kandinsky(tmp_path, names_its_prior=False)
        self.train(tmp_path, "--max_train_steps 1")

        assert (tmp_path / "out/model_index.json").exists()
