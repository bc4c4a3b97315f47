"""Edits that an owner may have made to HighSigma.py, and that its fixes would get wrong."""

import json

import pytest

from tests.engine.project import diffmend

pytestmark = pytest.mark.target("sdxl-highsigma")


@pytest.mark.parametrize(
    ("patch", "old", "new"),
    [
        ("sampler", "(1 - alpha_t).view(", "(sigma * alpha_t).view("),  # the textbook's v
        ("sampler", "v_pred = model(\n            x_t,", "v_pred = model(\n            x_t * c_in,"),
        ("sampler", "= training_loss_v_prediction(", "= my_loss("),
        ("vae-float32", "self.default_vae.eval()", "self.encode = self.default_vae.eval().encode"),
    ],
)
def test_an_edit_that_a_fix_would_break_is_a_conflict(trees, tmp_path, patch, old, new):
    text = (trees.stock / "HighSigma.py").read_text(encoding="utf-8")
    assert old in text
    (tmp_path / "HighSigma.py").write_text(text.replace(old, new), encoding="utf-8")
    ran = diffmend("status", "--target", "sdxl-highsigma", "--checkout", tmp_path, "--json")
    assert {each["name"]: each["state"] for each in json.loads(ran.out)["patches"]}[patch] == "conflict"
