import torch
from regression_setup import ENCODE, TWO_PROCESSES, ScriptTest, calls_of, captioned, grey_images


class TestRankOrder(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/flux-control/train_control_lora_flux.py"

    # Without the fix, it fails with `AssertionError: the epoch has missed some images`.
    def test_two_processes_share_the_images(self, tmp_path):
        # With fewer images, two shuffles could agree by chance.
        data = captioned(grey_images(tmp_path, count=12), with_source=True)
        flags = f"{data} --conditioning_image_column source --num_train_epochs 1"
        (encodes,) = calls_of([ENCODE], self, tmp_path, flags, launcher=TWO_PROCESSES)

        images = torch.cat([call["input"] for call in encodes])
        assert len(images.unique(dim=0)) == 12, "the epoch has missed some images"
