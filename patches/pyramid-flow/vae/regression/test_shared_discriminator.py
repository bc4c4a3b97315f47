import torch
from regression_setup import save_vae_and_clips, train_vae


def train_one_rank(rank, folder):
    model = train_vae(folder, "--add_discriminator --disc_start 0", rank=rank, ranks=2)
    torch.save(model.loss.discriminator.state_dict(), folder / f"rank{rank}.pt")


# Without the fix, it fails with `AssertionError: each rank has a discriminator of its own`.
def test_two_ranks_train_one_discriminator(tmp_path):
    save_vae_and_clips(tmp_path)
    torch.multiprocessing.spawn(train_one_rank, (tmp_path,), nprocs=2)

    first, second = (torch.load(tmp_path / f"rank{rank}.pt") for rank in (0, 1))
    assert all(first[name].equal(second[name]) for name in first), "each rank has a discriminator of its own"
