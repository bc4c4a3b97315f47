"""`diffmend watch` as a user runs it."""

import json
import signal
import subprocess
import sys

import pytest

from tests.engine.project import APPLY, diffmend

LOOP = """\
import sys, time
import torch
model = torch.nn.Linear(4, 4)
optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
try:
    for step in range(int(sys.argv[1])):
        model(torch.randn(2, 4)).sum().backward()
        optimizer.step()
        time.sleep(0.01)
finally:
    print("the end")
sys.exit(7)
"""


@pytest.fixture
def start(tmp_path):
    (tmp_path / "train.py").write_text(LOOP)

    def run(*words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*APPLY, "watch", "--out", "report", *words], cwd=tmp_path, **pipes)

    return run


def report_in(folder):
    assert [path.name for path in (folder / "report").iterdir()] == ["watch.json"]
    return json.loads((folder / "report/watch.json").read_text())


def test_output_and_status_are_the_commands_own(start, tmp_path):
    process = start("--", "train.py", "5")
    out, errors = process.communicate()
    assert (process.returncode, out) == (7, "the end\n")
    (finding,) = report_in(tmp_path)["findings"]
    assert list(finding) == ["check", "severity", "impact", "file", "line", "message"]
    assert (finding["check"], finding["file"], finding["line"]) == ("not-zeroed", str(tmp_path / "train.py"), 8)
    assert f"diffmend: train.py:8: model: {finding['message']} [not-zeroed]" in errors
    assert "Not made: mispaired: 0 of 10 rows judged" in errors


def test_torch_may_be_imported_by_a_library_that_is_watched(start, tmp_path):
    saving = "save_file({'weight': model.weight}, 'model.safetensors')"
    script = "from safetensors.torch import save_file\n" + LOOP.replace("sys.exit(7)", saving)
    (tmp_path / "train.py").write_text(script)
    start("--", "train.py", "5").communicate()
    states = {each["check"]: each["state"] for each in report_in(tmp_path)["checks"]}
    assert (states["not-zeroed"], states["unsaved"]) == ("made", "made")


def test_a_finding_is_printed_when_it_is_seen_and_a_signal_is_passed_on(start, tmp_path):
    process = start("--", "train.py", "100000")
    assert "[not-zeroed]" in next(line for line in process.stderr if line.startswith("diffmend:"))
    process.send_signal(signal.SIGTERM)
    process.communicate()
    assert (process.returncode, report_in(tmp_path)["status"]) == (-signal.SIGTERM,) * 2


def test_steps_end_all_ranks_and_the_shell_script_around_them(start, tmp_path):
    launch = f"{sys.executable} -m torch.distributed.run --standalone --nproc_per_node 2 train.py 100000"
    (tmp_path / "train.sh").write_text(f"{launch}\necho uploading\n")
    process = start("--steps", "4", "--", "sh", "train.sh")
    out, errors = process.communicate()
    assert (process.returncode, out) == (0, "")
    assert "Watched 4 steps in 2 processes." in errors
    assert len(report_in(tmp_path)["findings"]) == 1


def test_a_command_that_is_not_seen_is_not_called_sound(start, tmp_path):
    process = start("--", sys.executable, "-c", "print(1)")
    out, errors = process.communicate()
    assert (process.returncode, out) == (0, "1\n")
    assert "nothing was checked" in errors
    assert {check["state"] for check in report_in(tmp_path)["checks"]} == {"not made"}


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        ([], "name what to run"),
        (["--steps", "0", "--", "x.py"], "above 0"),
        (["--", "no-such-program"], "cannot start"),
    ],
)
def test_a_wrong_call_is_refused(start, words, advice):
    process = start(*words)
    assert advice in process.communicate()[1]
    assert process.returncode == 2


def test_explain_knows_a_check():
    assert "An image meets the caption of another row." in diffmend("explain", "[mispaired]").out
