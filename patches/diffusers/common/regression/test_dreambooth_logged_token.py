from regression_setup import INSTANCE_DATA, ScriptTest


class TestLoggedToken(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth_lora.py"

    # Without the fix, it fails with `the token is in the logs`.
    def test_the_logs_lack_the_token(self, tmp_path):
        self.train(tmp_path, f"{INSTANCE_DATA} --hub_token made-up-token --max_train_steps 1")
        logs = b"".join(file.read_bytes() for file in (tmp_path / "out/logs").rglob("*") if file.is_file())

        assert b"learning_rate" in logs
        assert logs.count(b"made-up-token") == 0, "the token is in the logs"
