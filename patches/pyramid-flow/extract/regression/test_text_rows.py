import torch
from regression_setup import TextEncoder, extract_text, write_rows


# Without the fix, it fails with `AssertionError: the row is dropped`.
def test_a_path_without_a_folder_is_written(tmp_path, monkeypatch):
    rows = [{"text": "a kite", "text_fea": "features/kite.pt"}, {"text": "a boat", "text_fea": "boat.pt"}]
    monkeypatch.chdir(tmp_path)

    extract_text(f"--anno_file {write_rows(tmp_path, rows)}")

    assert (tmp_path / "boat.pt").exists(), "the row is dropped"
    assert torch.load("boat.pt")["prompt_embed"].equal(TextEncoder()(["a boat"], "cpu")[0])
