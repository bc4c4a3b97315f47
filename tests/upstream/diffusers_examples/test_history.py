"""diffmend's rows of upstream's history, and `scan` and `rebase` on real releases. ci/history.py tries every row."""

import json

import pytest

from tests.engine.project import diffmend
from tests.upstream import sources
from tests.upstream.diffusers_examples.releases import RELEASES
from tests.upstream.proofs import load_target

TARGET = load_target("diffusers")
FIXES = [fix for fix in TARGET.history.rows if fix.name]
SDXL = "examples/text_to_image/train_text_to_image_sdxl.py"


def test_each_row_has_its_marks_and_a_name_of_its_own():
    derived = {(path, each.fix.name) for path in TARGET.history.paths for each in TARGET.history.derived(path)}
    assert derived == {(path, fix.name) for fix in FIXES for path in fix.paths}, "run tools/history.py"
    assert not {fix.name for fix in FIXES} & {*TARGET.patches, *TARGET.groups}
    assert {fix.patch for fix in FIXES} <= {"", *TARGET.patches}


def test_the_rows_of_one_fault_agree_on_its_impact():
    assert [fix.name for fix in FIXES if fix.impact != TARGET.history.by_name[fix.name].impact] == []


def test_every_script_that_is_audited_has_its_history():
    assert sorted(TARGET.history.paths) == sorted(filter(TARGET.audits, TARGET.paths))


@pytest.fixture
def script_of(tmp_path, pytestconfig):
    def copy(release, path):
        commit, tree = RELEASES[release]
        pin = TARGET.pin(None)._replace(commit=commit, tree=tree)
        file = tmp_path / f"{release}.py"
        file.write_bytes((sources.stock_at(pin, tmp_path / release, pytestconfig) / path).read_bytes())
        return file

    return copy


def from_history(file):
    (script,) = json.loads(diffmend("scan", file, "--json").out)["scripts"]
    return {finding["patch"]: finding for finding in script["findings"] if "commit" in finding}


def test_a_fault_ends_with_the_release_that_mends_it(script_of):
    before, after = (from_history(script_of(release, SDXL)) for release in ("v0.24.0", "v0.27.0"))
    assert (before["hub-token-sent-wandb"]["release"], before["hub-token-sent-wandb"]["certain"]) == ("v0.27.0", True)
    assert "hub-token-sent-wandb" not in after


def test_the_pin_has_no_fault_of_history_when_it_is_edited(trees_of, tmp_path):
    """An unedited file is known by its digest, so its statements would not be looked at."""
    file = tmp_path / "mine.py"
    file.write_text((trees_of("diffusers").stock / SDXL).read_text() + "print('done')\n")
    assert from_history(file) == {}


def test_a_copy_without_its_keywords_is_recognised_by_its_statements(script_of):
    file = script_of("v0.27.0", "examples/controlnet/train_controlnet.py")
    file.write_text(file.read_text().replace("ControlNetModel", "Guide").replace("conditioning_", "hint_"))
    (script,) = json.loads(diffmend("scan", file, "--json").out)["scripts"]
    assert script["origin"] == "examples/controlnet/train_controlnet.py"


@pytest.mark.parametrize("folder", ["research_projects/autoencoderkl", "research_projects/wuerstchen"])
def test_upstreams_other_trainers_are_not_taken_for_copies(trees_of, folder):
    report = json.loads(diffmend("scan", trees_of("diffusers").stock / "examples" / folder, "--json").out)
    assert {script["origin"] for script in report["scripts"]} == {None}  # the general rules have findings in them
    assert {script["file"] for script in report["scripts"]} <= {each["file"] for each in report["unchecked"]}


@pytest.mark.thorough
def test_a_release_that_is_rebased_is_the_patched_pin(script_of, trees_of, tmp_path):
    ran = diffmend("rebase", script_of("v0.24.0", SDXL), "--out", tmp_path / "new.py")
    assert ran.status == 0, ran
    assert (tmp_path / "new.py").read_bytes() == (trees_of("diffusers").patched / SDXL).read_bytes()
