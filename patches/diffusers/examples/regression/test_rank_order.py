from regression_setup import TWO_PROCESSES, ScriptTest, at_each_step, captioned, grey_images


CHECK = """
from accelerate.utils import gather_object
orders = gather_object([[row["text"] for row in step["train_dataset"]]])
assert orders[0] == orders[1], "the processes have other orders"
"""


class TestRankOrder(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/flux-control/train_control_lora_flux.py"

    # Without the fix, it fails with `AssertionError: the processes have other orders`.
    def test_two_processes_share_the_images(self, tmp_path):
        # With fewer images, two shuffles could agree by chance.
        data = captioned(grey_images(tmp_path, count=12), with_source=True)
        flags = f"{data} --conditioning_image_column source --max_train_steps 2"
        self.train(tmp_path, flags, before=at_each_step(CHECK), launcher=TWO_PROCESSES)

        assert any((tmp_path / "out").rglob("*.safetensors"))
