import runpy
import sys
from unittest import mock

import pytest


class TestPrivateRepo:
    script = "examples/unconditional_image_generation/train_unconditional.py"

    # Without the fix, it fails with `AssertionError: the repository is public`.
    def test_the_repository_is_private(self, tmp_path, monkeypatch):
        flags = f"--train_data_dir unused --output_dir {tmp_path} --push_to_hub --hub_private_repo"
        create_repo = mock.Mock(side_effect=InterruptedError)  # which ends the run
        monkeypatch.setattr("huggingface_hub.create_repo", create_repo)
        monkeypatch.setattr("diffusers.utils.is_tensorboard_available", lambda: True)
        monkeypatch.setattr(sys, "argv", [self.script, *flags.split()])
        with pytest.raises(InterruptedError):
            runpy.run_path(self.script, run_name="__main__")

        assert create_repo.call_args.kwargs.get("private"), "the repository is public"
