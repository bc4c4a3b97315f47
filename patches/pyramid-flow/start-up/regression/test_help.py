import pytest
from regression_setup import TEXT_EXTRACTOR, TRAINER, run_script


# Without the fix, it fails with `AssertionError: --help is refused`.
def test_help_lists_the_flags(capsys):
    for script in (TRAINER, TEXT_EXTRACTOR, "tools/extract_video_vae_latents.py"):
        with pytest.raises(SystemExit) as stop:
            run_script(script, "--help")

        assert stop.value.code == 0, "--help is refused"
        assert "--anno_file" in capsys.readouterr().out
