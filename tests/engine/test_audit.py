"""The command's side of `audit`. A stand-in auditor reports what each script's own text says."""

import json
import os

import pytest

from tests.engine.project import POSIX_ONLY, diffmend

pytestmark = POSIX_ONLY
AUDITOR = """
import json, sys
order = json.load(sys.stdin)
print("a library's greeting")
print(json.dumps({"scenarios": {"small": "few rows", "large": "many rows"}}))
for number, script in enumerate(order["scripts"]):
    text = open(script).read()
    if "die" in text:
        sys.exit("out of memory")
    state = "fault" if "old" in text else "not-measured" if "unknown" in text else "ok"
    pair = {"image": "cat", "grey": 18, "caption": "a cat", "trained_with": {"<b>a dog": 2}}
    for name, own in (("small", "ok"), ("large", state)):
        cell = {"state": own, "text": own + "!", "mark": own[:2], "mispaired": 2 * (own == "fault"), "pairs": [pair]}
        print(json.dumps({"script": number, "scenario": name, "cell": cell}))
    print(json.dumps({"script": number, "finished": True}))
print(json.dumps({"done": True}))
"""


@pytest.fixture
def audited(project, tmp_path, monkeypatch):
    (tmp_path / "stand_in.py").write_text(AUDITOR)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    for name in ("a", "b", "jax"):
        project.write(f"train_{name}.py", "x.old\n")
    headers = ["Scripts: train_a.py train_b.py", "Audit: *_a.py: l*", "Audit: small"]
    project.patch("swap", "@@ *_a.py,*_b.py @@\n- $x.old\n+ $x.new\n", *headers)
    (project.patches / "demo/target.txt").write_text("Audit: stand_in train_*.py !*jax.py\n")
    return project


def cures(ran):
    scripts = json.loads(ran.out)["scripts"]
    return {script["name"]: [cell["cures"] for cell in script["cells"].values()] for script in scripts}


def test_a_fault_is_shown_with_its_cure_until_that_is_applied(audited, tmp_path):
    before = audited.contents()
    ran = audited.run("audit", "--out", tmp_path / "out")
    rows = [line.split() for line in ran.out.splitlines()]
    assert (ran.status, rows[:3]) == (1, [["small", "large"], ["a", "ok", "fa"], ["b", "ok", "fa"]])
    assert "fault!  [cured by swap]" in ran.out
    assert "fault!  [no pending patch cures this]" in ran.out
    assert "0 of 2 scripts clean. Of 4 runs: 2 ok, 0 crashed, 2 with a silent fault" in ran.out
    assert "[2/2]" in ran.err
    sheet = (tmp_path / "out/audit.html").read_text()
    assert 'fill="#121212"' in sheet
    assert '<span class="wrong">&lt;b&gt;a dog (x2)' in sheet
    assert audited.contents() == before

    audited.ok()
    assert json.loads(audited.ok("audit", "--json").out)["totals"]["clean_scripts"] == 2


def test_a_patch_that_does_not_cure_is_not_named(audited):
    audited.write("train_a.py", "x.old\nanother_old_fault\n")
    assert cures(audited.run("audit", "--script", "a", "--json")) == {"a": [[], []]}


def test_what_was_not_measured_is_not_ok(audited):
    audited.write("train_a.py", "x.unknown\n")
    ran = audited.run("audit", "--script", "a", "--json")
    assert (ran.status, json.loads(ran.out)["ok"]) == (1, False)


@pytest.mark.parametrize("word", ["a", "train_a", "train_a.py", "tree/train_a.py"])
def test_ways_to_name_a_script(audited, word):
    assert cures(audited.run("audit", "--script", word, word, "--json")) == {"a": [[], ["swap"]]}


@pytest.mark.parametrize("option", ["--script", "--file"])
def test_a_copy_needs_no_checkout(audited, tmp_path, option):
    (tmp_path / "mine.py").write_text("y.old\n")
    ran = diffmend("audit", *audited.target, option, "mine.py", "--as", "train_a.py", "--json")
    assert cures(ran) == {"mine": [[], ["swap"]]}
    assert not (tmp_path / "upstream").exists()


@pytest.mark.parametrize(
    ("arguments", "phrase"),
    [
        (["audit", "--script", "c"], "script 'c'"),
        (["audit", "--script", "no/such.py"], "check the path"),
        (["audit", "--limit", "0"], "seconds above 0"),
        (["audit", "--only", "swap"], "as they stand"),
        (["audit", "--python", "no-such-python"], "cannot start no-such-python"),
        (["status", "--script", "a"], "go with audit"),
    ],
)
def test_a_wrong_call(audited, arguments, phrase):
    ran = audited.run(*arguments)
    assert (ran.status, phrase in ran.err.splitlines()[-1]) == (2, True), ran.err


def test_a_target_without_an_audit_and_a_missing_checkout(audited):
    diffmend("audit", "--target", "sample").refused(2, "has no audit")
    diffmend("audit", *audited.target, "--checkout", "typo").refused(2, "no checkout at typo")


def test_an_auditor_that_dies_is_no_result(audited):
    audited.write("train_b.py", "die\n")
    ran = audited.run("audit")
    assert (ran.status, ran.out, "broke off (out of memory)" in ran.err) == (2, "", True)
