"""What every bundled patch must say about the values that it frees and ties."""

import re

import pytest

from diffmend.patchfile import Catalog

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
