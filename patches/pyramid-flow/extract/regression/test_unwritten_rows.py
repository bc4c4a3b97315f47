import pytest
from regression_setup import extract_text, write_rows


# Without the fix, it fails with `DID NOT RAISE`.
def test_two_captions_cannot_share_a_file(tmp_path):
    rows = [{"text": caption, "text_fea": f"{tmp_path}/same.pt"} for caption in ("a kite", "a boat")]

    with pytest.raises(SystemExit, match="no features of their own"):
        extract_text(f"--anno_file {write_rows(tmp_path, rows)}")
