import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from accelerate import Accelerator
end_training = Accelerator.end_training
def checked(self):
    assert sys._getframe(1).f_locals["lr_scheduler"].get_last_lr() == [0], "the schedule is not over"
    end_training(self)
Accelerator.end_training = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestRankSchedule(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-sana-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sana.py"
    two_processes = ("torchrun", "--standalone", "--nproc_per_node", "2")

    def test_a_linear_schedule_ends_at_zero(self, tmp_path, monkeypatch):
        monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt TOK --resolution 64 --train_batch_size 1
            --max_sequence_length 48 --num_train_epochs 2 --lr_scheduler linear --lr_warmup_steps 0
            """.split()
        run_command([*self.two_processes, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
