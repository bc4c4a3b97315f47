"""A patch that knows upstream's statements tells the user's from them."""

import json

import pytest

from diffmend.patchfile import Catalog
from tests.engine.project import block
from tools.learning import dump_known, learn

STOCK = block("""
    def scale(rows):
        return rows * 2


    def train(loader, limit):
        cache = []
        for rows in loader:
            cache.append(rows)
        for step, rows in enumerate(loader):
            weights = weigh(rows)
            if limit:
                size = measure(rows, "all")
            else:
                size = 0
            loss = mean(rows, weights, axis=0)
            rows = cache[step]
            finish(loss, size)
""")
HUNKS = """
    @@ m.py: train @@
      for $_ in $_:
    -     $cache.append($rows)
    +     $cache.insert(0, scale($rows))
      ...
      $weights = weigh(...)
    + $weights = $weights[:2]
      ...
    - $size = measure($_, $_)
    + $size = 1
      ...
    - $cache[$step]
    + $cache.pop()
"""


@pytest.fixture
def conflict(project):
    def apply(old, new, *headers):
        project.patch("fix", HUNKS, *headers)
        target = Catalog([project.patches]).target("demo")
        (project.patches / "demo/known.txt").write_text(dump_known(learn(target, "m.py", [STOCK])))
        assert old in STOCK
        project.write("m.py", STOCK.replace(old, new))
        return json.loads(project.run("apply", "--json").out)["patches"][0]["detail"]

    return apply


LAST = "        finish(loss, size)\n"


@pytest.mark.parametrize(
    ("old", "new", "line", "reason"),
    [
        (LAST, LAST + "        other = total(weights)\n", 18, "uses `weights`, which the fix changes"),
        (LAST, LAST + "        loss = mean(loader, weights)\n", 18, "uses `weights`"),
        (LAST, LAST + "        weights = None\n", 18, "uses `weights`"),
        (LAST, LAST + "        label = labels[step]\n", 18, "looks something up by `step`"),
        (LAST, LAST + "        def later():\n            return weights\n", 19, "uses `weights`"),
        ("        weights = weigh", "        keep(size)\n        weights = weigh", 10, "uses `size`"),
        ("        weights = weigh(rows)", "        weights = weigh(rows)[:2]", 10, "expected"),
        ("append(rows)\n", "append(rows)\n        labels += [rows.label]\n", 9, "collects something in step"),
        (
            "        cache.append",
            "        rows = rows[::-1]\n        cache.append",
            8,
            "sets `rows`, which the fix relies on",
        ),
        ("rows * 2", "rows * 3", 2, "is a part of `scale`"),
        ('"all"', '"some"', 12, "holds code that the fix would take out"),
    ],
)
def test_a_statement_that_is_tied_to_the_fix_is_named(conflict, old, new, line, reason):
    detail = conflict(old, new)
    assert (detail.partition(": ")[0], reason in detail) == (f"m.py:{line}", True), detail


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("weights", "my_weights"),
        ("axis=0", "axis=1, fast=True"),
        ("size = 0", "size = len(rows)"),
        ("weigh(rows)", "weigh(rows, softly=True)"),
        (LAST, LAST + "        if step % 9 == 0:\n            logger.info(weights)\n"),
        (LAST, LAST + "        top = weights.max()\n        print(top)\n"),
        (LAST, LAST + "        keep(weights)  # diffmend: ok\n"),
        (LAST, LAST + "    for weights in loader:\n        keep(weights)\n"),
        (LAST, LAST + "\n\ndef other(weights):\n    return weights * 2\n"),
    ],
)
def test_any_other_edit_is_no_obstacle(conflict, project, old, new):
    assert conflict(old, new) == ""
    assert "cache.pop()" in project.read("m.py")


@pytest.mark.parametrize("header", ["Free: $weights  # any use is right", "Free: size, $weights", "Free: * if"])
def test_a_value_that_the_patch_leaves_free(conflict, header):
    assert conflict(LAST, LAST + "        other = total(weights)\n", header) == ""


def test_the_words_of_a_reason_are_not_freed(conflict):
    assert "uses `weights`" in conflict(LAST, LAST + "        keep(weights)\n", "Free: size  # unlike weights or *")


def test_a_file_that_differs_in_its_indentation_alone_is_not_upstreams(conflict, project):
    conflict("        loss = mean(", "            loss = mean(")
    assert "m.py: train\n" in project.ok("status").out


def test_a_patch_without_digests_takes_any_statement(project):
    project.patch("fix", HUNKS)
    project.write("m.py", STOCK + "        other = total(weights)\n")
    project.ok("apply")


def test_an_edited_function_is_reported(conflict, project):
    conflict("axis=0", "axis=1")
    assert "m.py: train\n" in project.ok("status").out
    assert f"verify --target demo --checkout {project.tree} --patches {project.patches}" in project.ok("status").out


def test_a_conflict_gives_the_line_of_the_file_as_it_is(conflict, project):
    project.patch("above", "@@ imports m.py @@\n+ import os\n")
    project.patch("fix", HUNKS)
    target = Catalog([project.patches]).target("demo")
    (project.patches / "demo/known.txt").write_text(dump_known(learn(target, "m.py", [STOCK])))
    project.write("m.py", STOCK + "        keep(weights)\n")
    project.run("apply").refused(1, "m.py:18: `keep(weights)`", "(line 19 now that the other fixes are in)")
    project.run("status").refused(1, "m.py:19: `keep(weights)`")
