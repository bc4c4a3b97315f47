from regression_setup import TWO_PROCESSES, KandinskyTest, save_kandinsky


class TestPriorStatistics(KandinskyTest):
    script = "examples/kandinsky2_2/text_to_image/train_text_to_image_prior.py"

    # Without the fix, it fails with `Expected to have finished reduction`.
    def test_two_processes(self, tmp_path):
        save_kandinsky(tmp_path)
        self.train(tmp_path, "--max_train_steps 2", launcher=TWO_PROCESSES)

        assert (tmp_path / "out/model_index.json").exists()
