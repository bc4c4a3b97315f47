from regression_setup import INSTANCE_DATA, LORA_WEIGHTS, ScriptTest


SPY = """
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
"""


class TestOffloadVae(ScriptTest):
    model = "hf-internal-testing/tiny-qwenimage-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_qwen_image.py"

    # Without the fix, it fails with `AssertionError: the VAE is offloaded`.
    def test_the_vae_encodes_while_it_is_on_the_device(self, tmp_path):
        flags = f"{INSTANCE_DATA} --max_sequence_length 48 --max_train_steps 2 --offload"
        self.train(tmp_path, flags, before=SPY)

        assert (tmp_path / LORA_WEIGHTS).is_file()
