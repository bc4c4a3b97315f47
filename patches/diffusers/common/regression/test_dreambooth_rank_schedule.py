from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, TWO_PROCESSES, ScriptTest


SPY = """
from accelerate import Accelerator
end_training = Accelerator.end_training
def checked(self):
    assert sys._getframe(1).f_locals["lr_scheduler"].get_last_lr() == [0], "the schedule is not over"
    end_training(self)
Accelerator.end_training = checked
"""


class TestRankSchedule(ScriptTest):
    model = "hf-internal-testing/tiny-sana-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sana.py"

    # Without the fix, it fails with `AssertionError: the schedule is not over`.
    def test_a_linear_schedule_ends_at_zero(self, tmp_path):
        flags = f"""
            {INSTANCE_DATA} --max_sequence_length 48 --num_train_epochs 2 --lr_scheduler linear
            --lr_warmup_steps 0
            """
        self.train(tmp_path, flags, before=SPY, launcher=TWO_PROCESSES)

        assert (tmp_path / LORA_WEIGHTS).is_file()
