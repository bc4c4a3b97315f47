from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, TWO_PROCESSES, ScriptTest, at_each_step


CHECK = """
first, second = accelerator.gather(step["batch"]["pixel_values"].mean()[None])
assert first != second, "both processes have the same image"
"""


class TestRankShuffle(ScriptTest):
    model = "hf-internal-testing/tiny-flux-kontext-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux_kontext.py"

    # Without the fix, it fails with `AssertionError: both processes have the same image`.
    def test_two_processes_never_draw_the_same_image(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --num_train_epochs 16 --center_crop"
        self.train(tmp_path, flags, before=at_each_step(CHECK), launcher=TWO_PROCESSES)

        assert (tmp_path / LORA_WEIGHTS).is_file()
