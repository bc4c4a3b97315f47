"""What lets a patch fit old and edited copies, and where each of those rules must end in a conflict."""

import json

import pytest

from diffmend.patchfile import Catalog
from tests.engine.project import block
from tools.learning import dump_known, learn


def outcome(project, text):
    """The state and its detail. Only `applied` changes the file."""
    project.write("m.py", text)
    (patch,) = json.loads(project.run("apply", "--json").out)["patches"]
    assert (project.read("m.py") != block(text)) == (patch["state"] == "applied")
    return patch["state"], patch["detail"]


HALVE = "@@ m.py @@\n- weigh($snr)\n+ weigh($snr[:2])\n"
SNR = "Feature: snr_gamma|compute_snr( weights by SNR"


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("weigh(compute_snr(steps))\n", "applied"),
        ("weigh(ratio)\n", "applied"),
        ("train()\n", "not-needed"),
        ("# if args.snr_gamma:\ntrain()\n", "not-needed"),
        ("scale(args.snr_gamma)\n", "conflict"),
        ("scale(compute_snr (steps))\n", "conflict"),
        ("train(\n", "conflict"),
    ],
)
def test_only_a_script_without_the_feature_needs_no_fix(project, text, state):
    project.patch("fix", HALVE, SNR)
    assert outcome(project, text)[0] == state


def test_without_a_feature_a_miss_is_a_conflict(project):
    project.patch("fix", HALVE)
    assert outcome(project, "train()\n")[0] == "conflict"


def test_the_feature_that_is_missing_is_named(project):
    project.patch("fix", HALVE, SNR, "Feature: prior class images")
    assert outcome(project, "scale(args.snr_gamma)\n") == ("not-needed", "this script has no class images")


@pytest.mark.parametrize(("call", "state"), [("f(self.args.prompt)", "conflict"), ("f(prompt)", "not-needed")])
def test_a_word_with_a_name_in_it(project, call, state):
    project.patch("fix", HALVE, "Feature: ($_.prompt one prompt")
    assert outcome(project, f"{call}\n")[0] == state


def test_a_feature_of_some_scripts(project):
    project.patch("fix", HALVE.replace("m.py", "*"), "Scripts: a.py b.py", "Feature: a*: snr weights")
    for name in ("a.py", "b.py"):
        project.write(name, "train()\n")
    (patch,) = json.loads(project.run("status", "--json").out)["patches"]
    assert patch["file_states"] == {"a.py": "not-needed", "b.py": "conflict"}


def test_a_missing_feature_holds_nothing_back(project):
    project.patch("fix", HALVE, SNR)
    project.patch("other", "@@ m.py @@\n- train()\n+ train(1)\n", "Requires: fix")
    project.write("m.py", "train()\n")
    project.ok("apply")
    assert project.states() == {"fix": "not-needed", "other": "applied"}


def test_code_that_was_never_there_was_not_taken_out(project):
    project.patch("fix", "@@ m.py @@\n  train()\n- del vae\n", "Feature: vae VAE")
    project.write("m.py", "train()\n")
    assert project.states() == {"fix": "not-needed"}


CACHE = """
    @@ m.py @@
    - load(rows)
    + load(rows, ids)
    @@ m.py @@
    - cache[step]
    + cache[ids]
    @@ or-lacks m.py @@
      cache
      stored latents
"""


@pytest.mark.parametrize(
    ("line", "after"),
    [
        ("use(cache[step])", "use(cache[ids])"),
        ("use(rows)", "use(rows)"),
        ("# use(cache[step])", "# use(cache[step])"),
    ],
)
def test_a_hunk_is_left_out_where_its_words_are_lacking(project, line, after):
    project.patch("fix", CACHE)
    assert outcome(project, f"ids = 1\nload(rows)\n{line}\n")[0] == "applied"
    assert project.read("m.py") == f"ids = 1\nload(rows, ids)\n{after}\n"
    (project.tree / ".diffmend/record.json").unlink()
    assert project.states() == {"fix": "applied"}


@pytest.mark.parametrize("line", ["use(cache.pop())", "use(storedlatents)", "use(cache[step], cache[step])"])
def test_one_word_is_enough_for_the_hunk_to_be_needed(project, line):
    project.patch("fix", CACHE)
    assert outcome(project, f"ids = 1\nload(rows)\n{line}\n")[0] == "conflict"


@pytest.mark.parametrize(
    ("hunks", "phrase"),
    [("@@ or-lacks m.py @@\n  cache\n", "none above it"), (HALVE + "@@ or-lacks m.py @@\n- cache\n", "only matches")],
)
def test_a_bad_or_lacks(project, hunks, phrase):
    project.patch("fix", hunks)
    project.run("status").refused(2, phrase)


def knowing(project, stock, hunks, *headers):
    project.patch("fix", hunks, *headers)
    target = Catalog([project.patches]).target("demo")
    (project.patches / "demo/known.txt").write_text(dump_known(learn(target, "m.py", [stock])))


VALIDATES = "def main(vae, step):\n    if step:\n        validate(vae)\n"


@pytest.mark.parametrize(("free", "state"), [("if", "applied"), ("* if", "applied"), ("*", "conflict")])
def test_free_if_lets_new_lines_stand_under_any_condition(project, free, state):
    knowing(project, VALIDATES, "@@ m.py @@\n+ $vae.float()\n  validate($vae)\n", f"Free: {free}")
    found, detail = outcome(project, VALIDATES.replace("if step:", "if step % 9 == 0:"))
    assert (found, "decides whether the fix's new lines run" in detail) == (state, state == "conflict")


def test_free_if_frees_no_value(project):
    knowing(project, VALIDATES, "@@ m.py @@\n+ $vae = list($vae)\n  validate($vae)\n", "Free: if")
    state, detail = outcome(project, VALIDATES + "    keep(vae)\n")
    assert (state, "`keep(vae)`" in detail) == ("conflict", True)


PRIOR = block("""
    def train(args, rows):
        weights = weigh(rows)
        if args.prior:
            split(rows)
        finish(rows)
""")
SPLIT = "@@ m.py @@\n  $weights = weigh(...)\n  ...\n  split($_)\n+ $weights = $weights[:2]\n"


@pytest.mark.parametrize(
    ("own", "state"),
    [
        ("    if not args.prior:\n        keep(weights)\n", "applied"),
        ("    if args.prior:\n        pass\n    else:\n        keep(weights)\n", "applied"),
        ("    if not args.prior:\n        for row in rows:\n            keep(weights)\n", "applied"),
        ("    keep(weights)\n", "conflict"),
        ("    if args.prior:\n        keep(weights)\n", "conflict"),
        ("    if not args.other:\n        keep(weights)\n", "conflict"),
        ("    if not args.prior or rows:\n        keep(weights)\n", "conflict"),
        ("    if not rows.prior:\n        keep(weights)\n", "conflict"),
        ("    args.prior = False\n    if not args.prior:\n        keep(weights)\n", "conflict"),
        ("    setattr(args, *rows)\n    if not args.prior:\n        keep(weights)\n", "conflict"),
    ],
)
def test_a_line_that_never_runs_with_the_fix_is_no_obstacle(project, own, state):
    knowing(project, PRIOR, SPLIT)
    found, detail = outcome(project, PRIOR + own)
    assert (found, "`keep(weights)`" in detail) == (state, state == "conflict"), detail
