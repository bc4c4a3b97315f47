import runpy
from argparse import Namespace
from unittest import mock

from regression_setup import TRAINER


# Without the fix, it fails with `AssertionError: the run goes on at step 2`.
def test_the_step_is_read_from_the_end_of_the_path():
    auto_resume = runpy.run_path(TRAINER)["auto_resume"]

    step = auto_resume(Namespace(resume="/runs/try-2-b/checkpoint-6000", output_dir="out"), mock.Mock())

    assert step == 6000, f"the run goes on at step {step}"
