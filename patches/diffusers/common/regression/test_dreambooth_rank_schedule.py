import torch
from regression_setup import INSTANCE_DATA, TWO_PROCESSES, ScriptTest


class TestRankSchedule(ScriptTest):
    model = "hf-internal-testing/tiny-sana-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sana.py"

    # Without the fix, it fails with `AssertionError: the schedule is not over`.
    def test_a_linear_schedule_ends_at_zero(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --num_train_epochs 2 --lr_scheduler linear
            --lr_warmup_steps 0
            """
        self.train(tmp_path, f"{flags} --checkpointing_steps 2", launcher=TWO_PROCESSES)

        scheduler = torch.load(tmp_path / "out" / "checkpoint-2" / "scheduler.bin")
        assert scheduler["_last_lr"] == [0], "the schedule is not over"
