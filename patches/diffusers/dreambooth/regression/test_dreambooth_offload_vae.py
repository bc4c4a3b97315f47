import sys


sys.path.append("..")
from test_examples_utils import ExamplesTestsAccelerate, run_command  # noqa: E402


# Runs in the script's own process, before it.
SPY = """
import runpy, sys
from contextlib import contextmanager
from diffusers import AutoencoderKLQwenImage, training_utils
on_device, encode, offload_models = [], AutoencoderKLQwenImage.encode, training_utils.offload_models
@contextmanager
def noted(*modules, **options):
    with offload_models(*modules, **options):
        on_device[:] = modules
        yield
        on_device.clear()
def checked(vae, pixels):
    assert vae in on_device, "the VAE is offloaded while it encodes"
    return encode(vae, pixels)
training_utils.offload_models, AutoencoderKLQwenImage.encode = noted, checked
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""


class TestOffloadVae(ExamplesTestsAccelerate):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    def test_the_vae_encodes_while_it_is_on_the_device(self, tmp_path):
        (tmp_path / "spy.py").write_text(SPY)
        flags = f"""
            --pretrained_model_name_or_path {self.model} --output_dir {tmp_path / "out"}
            --instance_data_dir docs/source/en/imgs --instance_prompt sks --resolution 64
            --max_sequence_length 48 --train_batch_size 1 --max_train_steps 2 --offload
            """.split()
        run_command([*self._launch_args, str(tmp_path / "spy.py"), self.script, *flags])

        assert (tmp_path / "out" / "pytorch_lora_weights.safetensors").is_file()
