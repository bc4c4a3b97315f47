import cv2
import numpy
import pytest
from dataset import ImageTextDataset
from regression_setup import write_rows


# Without the fix, it fails with `the grey is 1.0`.
def test_a_grey_of_16_bits_is_not_white(tmp_path):
    file = str(tmp_path / "grey.png")
    cv2.imwrite(file, numpy.full((16, 16), 51 * 257, numpy.uint16))
    annotations = write_rows(tmp_path, [{"image": file, "text": "a grey"}])

    dataset = ImageTextDataset(annotations, add_normalize=False, ratios=[1], sizes=[(16, 16)])

    grey = dataset[0]["video"].mean().item()
    assert grey == pytest.approx(0.2), f"the grey is {grey}"
