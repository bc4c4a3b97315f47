import runpy
import sys

from regression_setup import TRAINER


# Without the fix, it fails with `AssertionError: the flag is passed over in silence`.
def test_a_flag_that_nothing_reads_is_named(monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", [TRAINER, "--start_epoch", "3"])

    runpy.run_path(TRAINER)["get_args"]()

    assert "--start_epoch is ignored" in capsys.readouterr().out, "the flag is passed over in silence"
