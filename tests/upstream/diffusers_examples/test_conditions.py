"""Holds each patch's `When:` against what `audit` found. `ci/census.py` checks that the docs' table is what it finds."""

import re
from pathlib import Path

import pytest

from diffmend.scan import Group, scripts_in, values_of
from diffmend.workspace import Tree
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from tests.engine.project import ROOT

pytestmark = pytest.mark.target("diffusers", one_pin=True)
HEAD, _, *ROWS = re.search(r"(?ms)^\| before \| plain.*?\n\n", (ROOT / "docs/dreambooth.md").read_text("utf-8"))[
    0
].split("\n")[:-2]
CENSUS = {row.split("`")[1]: dict(zip(HEAD.split(" | ")[1:-1], row.split(" | ")[1:])) for row in ROWS}


def facts_of(scenario, data):
    """What `scan` cannot know of a run, and says "may" for."""
    rows = max(data.instance_images, data.class_images)
    buckets = [each for each in (data.wide_images, data.instance_images - data.wide_images) if each]
    return {
        "do_edm_style_training": scenario.name == "edm",  # which a model with an EDM scheduler turns on too
        "there are more class than instance images": data.class_images > data.instance_images,
        "class images have yet to be generated": False,
        "a folder of images holds another file": False,
        "a source image has no pixel darker than mid-grey": data.sources == "bright",
        "a bucket has fewer images than a batch": min(buckets) < scenario.batch,
        "the images of a bucket do not divide into batches": any(each % scenario.batch for each in buckets),
        "the batches do not divide among the ranks": bool(-(-rows // scenario.batch) % scenario.ranks),
        "a batch has captions of one length": data.instance_images % scenario.batch == 1 or data.instance_images > 3,
    }


@pytest.mark.parametrize("name", CENSUS)
def test_a_faulty_scenario_is_listed_and_a_sound_one_is_not(trees, name):
    stem = name if name == "train_dreambooth" else f"train_dreambooth_{name}"
    (path,) = [path for path in trees.target.paths if Path(path).stem == stem]
    files = {path: trees.stock / path}
    plan = Group(trees.target, Tree(trees.stock), files).plan()
    source = plan.files.get(path).base
    options = set(re.findall(r'add_argument\(\s*"(--\w+)"', source.text))
    assert {key for key, mark in CENSUS[name].items() if mark} == {
        key for key in SCENARIOS if SCENARIOS[key].fits(options)
    }
    wrong = {}
    for key, mark in ((key, mark) for key, mark in CENSUS[name].items() if mark):
        scenario = SCENARIOS[key]
        data = scenario.data(Path("data"), options)
        flags = ["--pretrained_model_name_or_path", "model", "--output_dir", "/out", *scenario.flags(data, options)]
        values = values_of(source, ["torchrun", f"--nproc_per_node={scenario.ranks}"], list(map(str, flags)))
        (script,) = scripts_in(plan, files, {**values, **facts_of(scenario, data)})
        listed = {each.patch: each.certain for each in script.findings}
        cures = [patch for patch in listed if listed[patch] and trees.target.patches[patch].cures_in(path, key)]
        if listed if mark == "ok" else not cures:
            wrong[key] = mark, listed
    assert wrong == {}
