from regression_setup import ScriptTest, grey_images
from safetensors.torch import load_file, save_file


class TestInversionNames(ScriptTest):
    model = "hf-internal-testing/tiny-stable-diffusion-torch"
    script = "examples/textual_inversion/textual_inversion.py"

    # Without the fix, it fails with `Error(s) in loading state_dict for CLIPTextModel`.
    def test_a_checkpoint_of_another_transformers(self, tmp_path):
        data = f"--train_data_dir {grey_images(tmp_path)} --placeholder_token <toy> --initializer_token a"
        flags = f"{data} --checkpointing_steps 2 --max_train_steps 2"
        self.train(tmp_path, flags)
        self.train(tmp_path, f"{flags} --resume_from_checkpoint latest")
        learned = load_file(tmp_path / "out/learned_embeds.safetensors")["<toy>"].clone()
        file = tmp_path / "out/checkpoint-2/model.safetensors"
        saved = {name: weight.clone() for name, weight in load_file(file).items()}
        # The names that the release on the other side of 5.6 gives.
        level = "" if all(name.startswith("text_model.") for name in saved) else "text_model."
        save_file({level + name.removeprefix("text_model."): saved[name] for name in saved}, file)
        self.train(tmp_path, f"{flags} --resume_from_checkpoint latest")

        assert load_file(tmp_path / "out/learned_embeds.safetensors")["<toy>"].equal(learned)
