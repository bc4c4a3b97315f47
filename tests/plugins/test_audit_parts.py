"""A family, a task and a check are one file each."""

from pathlib import Path

import pytest

from diffmend_plugins.audit import checks, families, tasks
from diffmend_plugins.audit.cells import judged, unjudged
from diffmend_plugins.audit.discovery import family_of, scenarios_of
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.rows import Row, Trace

CHECK = """
from diffmend_plugins.audit.checks import Check, Verdict
CHECK = Check(0, "short", "short", lambda seen: Verdict(len(seen.rows), seen.some_rows(1, "short")))
"""


@pytest.fixture
def add(tmp_path, monkeypatch):
    def add(package, name, text):
        (tmp_path / f"{name}.py").write_text(text)
        monkeypatch.setattr(package, "__path__", [*package.__path__, str(tmp_path)])

    return add


def test_a_family_is_found_by_the_longest_name(add):
    add(families, "flux2_klein_turbo", "")
    scripts = {
        "lora": "sd",
        "lora_sd3": "sd3",
        "lora_flux2_klein_img2img": "flux2_klein",
        "flux2_klein_turbo": "flux2_klein_turbo",
    }
    assert {name: family_of(f"a/train_{name}.py").rpartition(".")[2] for name in scripts} == scripts


def test_a_task_is_found(add):
    assert scenarios_of("train_colouring_sdxl.py") == {}
    add(tasks, "colouring", "SCENARIOS = {'grey': 'a scenario', 'red': None}")
    assert list(scenarios_of("train_colouring_sdxl.py")) == ["grey"]


def test_a_check_is_found(add):
    data = TracerData(Path(), 1)
    seen = checks.ObservedSteps(
        data, [Trace({}, [[Row("instance0", data.instance_prompt, None, 1, 0.5, None, False)]])]
    )
    assert judged(seen)["state"] == "ok"
    add(checks, "shortness", CHECK)
    cell = judged(seen)
    assert (cell["state"], cell["text"], cell["mark"], cell["short"]) == ("fault", "1 of 1 rows short", "short", 1)
    assert unjudged("crash", "").keys() == cell.keys()
