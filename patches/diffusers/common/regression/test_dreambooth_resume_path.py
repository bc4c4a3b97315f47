from regression_setup import INSTANCE_DATA, ScriptTest


class TestResumePath(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `does not exist`.
    def test_a_checkpoint_of_another_folder(self, tmp_path):
        flags = f"--seed 0 {INSTANCE_DATA} --checkpointing_steps 2"
        self.train(tmp_path / "first", f"{flags} --max_train_steps 2")
        checkpoint = tmp_path / "first/out/checkpoint-2"
        self.train(tmp_path / "second", f"{flags} --max_train_steps 4 --resume_from_checkpoint {checkpoint}")

        assert [path.name for path in (tmp_path / "second/out").glob("checkpoint-*")] == ["checkpoint-4"]
