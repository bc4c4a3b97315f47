from regression_setup import INSTANCE_DATA, ScriptTest


class TestWholeCheckpoints(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `invalid literal for int()`.
    def test_an_archive_and_a_half_written_checkpoint(self, tmp_path):
        flags = f"{INSTANCE_DATA} --checkpointing_steps 1 --checkpoints_total_limit 1"
        self.train(tmp_path, f"{flags} --max_train_steps 1")
        (tmp_path / "out/checkpoint-1.zip").touch()
        (tmp_path / "out/checkpoint-9").mkdir()
        self.train(tmp_path, f"{flags} --max_train_steps 2 --resume_from_checkpoint latest")

        names = sorted(path.name for path in (tmp_path / "out").glob("checkpoint*"))
        assert names == ["checkpoint-1.zip", "checkpoint-2", "checkpoint-9"]
