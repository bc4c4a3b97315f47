from regression_setup import LORA_WEIGHTS, KandinskyTest, save_kandinsky
from safetensors.torch import load_file


class TestPeftLora(KandinskyTest):
    script = "examples/kandinsky2_2/text_to_image/train_text_to_image_lora_decoder.py"

    # Without the fix, it fails with `unexpected keyword argument 'hidden_size'`.
    def test_the_lora_is_trained(self, tmp_path):
        save_kandinsky(tmp_path)
        self.train(tmp_path, "--max_train_steps 2 --num_validation_images 0")

        weights = load_file(tmp_path / LORA_WEIGHTS)
        assert any(weight.any() for name, weight in weights.items() if "lora_B" in name)
