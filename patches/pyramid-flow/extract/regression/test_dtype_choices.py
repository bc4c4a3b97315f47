import pytest
from regression_setup import extract_text, write_clips


# Without the fix, it fails with `DID NOT RAISE`.
def test_a_misspelt_dtype_is_refused(tmp_path, capsys):
    annotations = write_clips(tmp_path, count=1)

    with pytest.raises(SystemExit):
        extract_text(f"--anno_file {annotations} --model_dtype df16")

    assert "invalid choice: 'df16'" in capsys.readouterr().err
