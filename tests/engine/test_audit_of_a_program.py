"""`audit` of a script that imports files which the patches edit. A stand-in auditor reads the module beside each version."""

import json
import os

import pytest

from tests.engine.project import POSIX_ONLY, diffmend

pytestmark = POSIX_ONLY
AUDITOR = """
import json, pathlib, sys
order = json.load(sys.stdin)
print(json.dumps({"scenarios": {"plain": "a run"}}))
def cell_of(file):
    root = pathlib.Path(file).parent.parent
    assert (root / "data/rows.txt").read_text() == "a row"
    state = "fault" if "old" in (root / "library/loop.py").read_text() else "ok"
    return {"state": state, "text": state, "mark": state, "mispaired": 0, "pairs": []}
for number, script in enumerate(order["scripts"]):
    event = {"script": number, "scenario": "plain", "cell": cell_of(script["file"])}
    if script["sides"]:
        event["sides"] = {side: cell_of(file) for side, file in script["sides"].items()}
        event["comparison"] = {"broken": [], "gaps": [], "differences": [], "cured": [], "flags": {}}
    print(json.dumps(event))
    print(json.dumps({"script": number, "finished": True}))
print(json.dumps({"done": True}))
"""


@pytest.fixture
def program(project, tmp_path, monkeypatch):
    (tmp_path / "stand_in.py").write_text(AUDITOR)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    project.write("train/vae.py", "import library.loop\n")
    project.write("train/other.py", "y.stale\n")
    project.write("library/loop.py", "x.old\n")
    project.write("data/rows.txt", "a row")
    project.patch("swap", "@@ library/loop.py @@\n- $x.old\n+ $x.new\n", "Audit: plain")
    project.patch("renew", "@@ train/other.py @@\n- $y.stale\n+ $y.fresh\n")
    (project.patches / "demo/target.txt").write_text("Path: .\nAudit: stand_in train/vae.py\n")
    return project


def audited(ran):
    (script,) = json.loads(ran.out)["scripts"]
    return script


def test_a_cure_in_a_module_is_named_and_no_file_changes(program):
    before = program.contents()
    assert audited(program.run("audit", "--json"))["cells"]["plain"]["cures"] == ["swap"]
    assert program.contents() == before


@pytest.mark.parametrize("is_applied", [False, True])
def test_the_two_sides_differ_in_their_modules(program, is_applied):
    if is_applied:
        program.run("apply")
    script = audited(program.run("audit", "--json", "--compare"))
    stock, patched = script["stock"]["plain"], script["patched"]["plain"]
    assert (stock["state"], stock["cures"], patched["state"]) == ("fault", ["swap"], "ok")


def test_a_script_runs_on_the_checkout_that_it_lies_in(program, tmp_path):
    script = program.tree / "train/vae.py"
    ran = diffmend("audit", *program.target, "--script", script, "--json")
    assert audited(ran)["cells"]["plain"]["cures"] == ["swap"]
    diffmend("audit", *program.target, "--script", script, "--checkout", tmp_path).refused(2, "its own checkout")


def test_another_script_of_the_program_is_refused(program):
    program.run("audit", "--script", program.tree / "train/other.py").refused(2, "and not train/other.py")
