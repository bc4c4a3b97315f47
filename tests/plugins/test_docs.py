import re

import pytest

from tests.engine.project import ROOT

SECTIONS = dict(
    re.findall(r"(?ms)^## `(\w+)`$(.*?)(?=^## |\Z)", (ROOT / "docs/plugins.md").read_text(encoding="utf-8"))
)


@pytest.mark.parametrize("name", ["prompts", "vae", "caption_dropout", "synthetic_vl"])
def test_the_example_runs(name):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", SECTIONS[name])
    assert f"diffmend_plugins.{name}" in example
    assert "assert " in example
    exec(example, {})
