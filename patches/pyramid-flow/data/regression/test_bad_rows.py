import pytest
from dataset import LengthGroupedVideoTextDataset
from regression_setup import write_clips


# Without the fix, it fails with `DID NOT RAISE`.
def test_a_run_stops_when_most_files_are_missing(tmp_path):
    annotations = write_clips(tmp_path, count=8)
    for number in range(2, 8):
        (tmp_path / f"latent{number}.pt").unlink()
    dataset = LengthGroupedVideoTextDataset(annotations, load_text_fea=False)

    with pytest.raises(RuntimeError, match="latent2.pt"):
        for index in range(len(dataset)):
            dataset[index]
