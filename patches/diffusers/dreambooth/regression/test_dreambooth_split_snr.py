import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestSplitSnr(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/dreambooth/train_dreambooth.py"

    def test_snr_gamma_with_prior_preservation(self, tmp_path):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64 --train_batch_size 2
            --max_train_steps 2 --with_prior_preservation --class_data_dir docs/source/en/imgs
            --class_prompt toy --num_class_images 2 --snr_gamma 5
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert (tmp_path / "out" / "unet" / "diffusion_pytorch_model.safetensors").is_file()
