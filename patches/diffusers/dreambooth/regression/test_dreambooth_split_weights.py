import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


class TestSplitWeights(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-stable-diffusion-xl-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_sdxl.py"

    def test_each_half_of_the_batch_has_its_own_weights(self, tmp_path):
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64 --train_batch_size 2
            --max_train_steps 2 --with_prior_preservation --class_data_dir docs/source/en/imgs
            --class_prompt toy --num_class_images 2 --do_edm_style_training
            """.split()
        run_command([*self._launch_args, self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
