from regression_setup import FLUX, ScriptTest, calls_of, captioned, grey_images


LATENT = "diffusers.models.autoencoders.vae.DiagonalGaussianDistribution"
WITHOUT_NOISE = f"import pydoc; pydoc.locate('{LATENT}').sample = lambda self, generator=None: self.mean"


class TestLatentCache(ScriptTest):
    model = "hf-internal-testing/tiny-flux-pipe"
    script = "examples/dreambooth/train_dreambooth_lora_flux.py"

    # Without the fix, it fails with `AssertionError: an image meets the captions of other images`.
    def test_cached_latents_are_those_of_the_batch(self, tmp_path):
        flags = f"""
            {captioned(grey_images(tmp_path))} --caption_column text --instance_prompt TOK --max_sequence_length 48
            --num_train_epochs 4 --seed 0 --cache_latents
            """
        samples, steps = calls_of([f"{LATENT}.sample", FLUX], self, tmp_path, flags, before=WITHOUT_NOISE)

        latents = [call["result"].sum().item() for call in samples]
        captions = [step["encoder_hidden_states"].sum().item() for step in steps]
        assert len(latents) == len(captions) == 16
        assert len(set(zip(latents, captions))) == 4, "an image meets the captions of other images"
