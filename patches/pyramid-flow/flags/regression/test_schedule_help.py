import re
import runpy
from unittest import mock

from regression_setup import TRAINER, save_model, train, write_clips


# Without the fix, it fails with `NotImplementedError: Not Implemented for scheduler linear`.
def test_each_schedule_of_the_help_runs(tmp_path):
    save_model(tmp_path)
    write_clips(tmp_path)
    with mock.patch("argparse.ArgumentParser.parse_args", lambda parser: parser):
        parser = runpy.run_path(TRAINER)["get_args"]()
    (option,) = [action for action in parser._actions if action.dest == "lr_scheduler"]

    for schedule in re.findall(r'"(\w+)"', option.help):
        train(tmp_path, f"--clip_grad 1 --lr_scheduler {schedule} --output_dir {tmp_path}/{schedule}")

    assert len(list(tmp_path.glob("*/checkpoint-1"))) == 2
