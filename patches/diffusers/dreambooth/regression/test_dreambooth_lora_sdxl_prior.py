import sys
import tempfile
from pathlib import Path

from PIL import Image
from safetensors.torch import load_file


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestSDXLPriorPreservation(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    def test_the_class_half_has_no_say_at_a_weight_of_zero(self):
        with tempfile.TemporaryDirectory() as folder:
            work = Path(folder)
            for kind in ("instance", "class"):
                (work / kind).mkdir()
                for number in range(2):
                    Image.new("RGB", (64, 64), (40 * number, 0, 0)).save(work / kind / f"{number}.png")

            loras = []
            for class_prompt in ("toy", "dog"):
                flags = f"""
                    --pretrained_model_name_or_path {self.model} --output_dir {work / class_prompt}
                    --instance_data_dir {work / "instance"} --instance_prompt sks
                    --class_data_dir {work / "class"} --class_prompt {class_prompt}
                    --with_prior_preservation --num_class_images 2 --prior_loss_weight 0 --snr_gamma 5
                    --resolution 64 --train_batch_size 2 --max_train_steps 1 --lr_warmup_steps 0 --seed 0
                    """.split()
                run_command([*self._launch_args, self.script, *flags])
                loras.append(load_file(work / class_prompt / "pytorch_lora_weights.safetensors"))

            # The class prompt could only matter if an instance image was trained on it.
            assert all(weight.allclose(loras[1][name], atol=1e-7) for name, weight in loras[0].items())
