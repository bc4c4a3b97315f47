import torch
from regression_setup import ENCODE, INSTANCE_DATA, TWO_PROCESSES, ScriptTest, calls_of


class TestRankShuffle(ScriptTest):
    model = "hf-internal-testing/tiny-flux-kontext-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux_kontext.py"

    # Without the fix, it fails with `AssertionError: both processes have the same image`.
    def test_two_processes_never_draw_the_same_image(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --num_train_epochs 16 --center_crop"
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags, launcher=TWO_PROCESSES)

        images = [call["input"] for call in encodes]
        assert len(images) == 2 * 16
        assert not any(map(torch.equal, images[:16], images[16:])), "both processes have the same image"
