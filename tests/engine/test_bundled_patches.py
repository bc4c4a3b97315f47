"""The rules that every bundled patch keeps, beyond those that the engine enforces for any patch."""

import re
import shutil

import pytest

from diffmend.patchfile import Catalog
from diffmend.scan import FACTS
from diffmend.system import layout

CATALOG = Catalog()


@pytest.mark.parametrize("target", CATALOG.names)
def test_a_patch_frees_and_ties_single_values_each_with_its_reason(target):
    wrong = []
    for patch in CATALOG.target(target).patches.values():
        text = patch.path.read_text(encoding="utf-8")
        hunks = text[text.index("\n@@") :]
        for line in re.findall(r"(?m)^(?:Free|Tied):.*", text):
            declared = re.fullmatch(r"\w+: (?:\S+: )?(\$?\w+)  # \S+ \S+ .+", line)
            if not declared or (declared[1].startswith("$") and declared[1] not in hunks):
                wrong.append(f"{patch.name}: {line}")
        assert all("*" not in part.free for part in patch.files.values()), patch.name
    assert wrong == []


@pytest.mark.parametrize("name", CATALOG.names)
def test_a_folder_that_is_named_after_a_group_holds_patches_of_that_group_alone(name):
    target = CATALOG.target(name)
    assert not target.groups.keys() & target.patches.keys()
    for patch in target.patches.values():
        assert set(patch.files) <= set(target.groups.get(patch.topic, patch.files)), patch.name


def test_the_patches_of_diffusers_name_their_scripts_without_paths_or_globs():
    for patch in CATALOG.target("diffusers").patches.values():
        text = patch.path.read_text(encoding="utf-8")
        selectors = re.findall(r"(?m)^@@ (?:[a-z-]+ )?([^\s:]+)(?::| @@)", text) + re.findall(
            r"(?m)^Scripts: (.*)", text
        )
        assert [each for each in selectors if each != "*" and re.search(r"[*/]", each)] == [], patch.name


@pytest.mark.parametrize("name", CATALOG.names)
def test_every_patch_that_mends_something_has_an_impact(name):
    assert [
        patch.name for patch in CATALOG.target(name).patches.values() if bool(patch.impact) == patch.is_guard
    ] == []


def test_every_fact_that_scan_can_settle_is_one_that_a_condition_asks_for():
    conditions = []
    for name in CATALOG.names:
        for patch in CATALOG.target(name).patches.values():
            conditions += [line.text for line in patch.conditions]
        conditions += [note.condition for note in CATALOG.target(name).notes]
    assert [fact for fact in FACTS if not any(fact in text for text in conditions)] == []


@pytest.mark.parametrize("name", CATALOG.names)
def test_every_hunk_is_well_formed(name, tmp_path):
    """A bundled hunk is parsed only when a file needs it, but one in a user's folder at once."""
    shutil.copytree(layout.PATCHES / name, tmp_path / name)
    patches = Catalog([tmp_path]).target(name).patches.values()
    assert [patch.name for patch in patches if tmp_path not in patch.path.parents] == []
