from dataset import LengthGroupedVideoTextDataset
from regression_setup import write_clips


# Without the fix, it fails with `InvalidLineError: line contains invalid json`.
def test_a_blank_line_is_no_row(tmp_path):
    annotations = write_clips(tmp_path, count=2)
    with open(annotations, "a") as file:
        file.write("\n")

    dataset = LengthGroupedVideoTextDataset(annotations, load_text_fea=False)

    assert len(dataset) == 2
    assert dataset[1]["text"] == "kite 1"
