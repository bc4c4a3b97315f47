from dataset import VideoDataset
from regression_setup import save_vae_and_clips, train_vae


# Without the fix, but with what it requires, it fails with `AssertionError: the data was replayed`.
def test_a_resumed_run_goes_on_in_its_data(tmp_path, monkeypatch):
    save_vae_and_clips(tmp_path)
    rows, load = [], VideoDataset.__getitem__
    monkeypatch.setattr(VideoDataset, "__getitem__", lambda self, row: rows.append(row) or load(self, row))

    train_vae(tmp_path, "--iters_per_epoch 4")
    train_vae(tmp_path, "--iters_per_epoch 4 --epochs 2")

    assert sorted(rows) == list(range(8)), "the data was replayed"
