from regression_setup import LORA_WEIGHTS, CogVideoXTest, write_clips


# A worker can draw from latents that lie on a CPU, but not from those on a GPU.
AS_ON_A_GPU = """
from diffusers.models.autoencoders.vae import DiagonalGaussianDistribution as Latents
def sample(self, real=Latents.sample):
    assert torch.utils.data.get_worker_info() is None, "a worker uses the GPU"
    return real(self)
Latents.sample = sample
"""


class TestLoaderWorkers(CogVideoXTest):
    # Without the fix, it fails with `AssertionError: a worker uses the GPU`.
    def test_a_run_with_workers(self, tmp_path):
        self.save_model(tmp_path)
        write_clips(tmp_path / "data")
        self.train(tmp_path, "--dataloader_num_workers 1", before=AS_ON_A_GPU)

        assert (tmp_path / LORA_WEIGHTS).is_file()
