import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from accelerate import Accelerator
backward = Accelerator.backward
def checked(self, loss):
    step = sys._getframe(1).f_locals
    first, second = self.gather(step["batch"]["pixel_values"].mean()[None])
    assert first != second, "both processes have the same image"
    backward(self, loss)
Accelerator.backward = checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestRankShuffle(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-flux-kontext-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux_kontext.py"
    two_processes = ("torchrun", "--standalone", "--nproc_per_node", "2")

    def test_two_processes_never_draw_the_same_image(self, tmp_path, monkeypatch):
        monkeypatch.setenv("ACCELERATE_USE_CPU", "true")
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --num_train_epochs 16 --center_crop
            """.split()
        run_command([*self.two_processes, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
