"""The command's side of `audit`. A stand-in auditor reports what each script's own text says."""

import json
import os
import re

import pytest

from tests.engine.project import POSIX_ONLY, diffmend

pytestmark = POSIX_ONLY
AUDITOR = """
import json, sys
order = json.load(sys.stdin)
print("a library's greeting")
print(json.dumps({"scenarios": {"small": "few rows", "large": "many rows"}, "versions": {"torch": "<9"}}))
def cell_of(text, name):
    own = "ok" if name == "small" else "fault" if "old" in text else "not-measured" if "unknown" in text else "ok"
    pair = {"image": "cat", "grey": 18, "caption": "a cat", "trained_with": {"<b>a dog": 2}, "faults": ["mispaired"]}
    cell = {"state": own, "text": own + "!", "mark": own[:2], "mispaired": 2 * (own == "fault"), "pairs": [pair]}
    if "ancient" in text and own != "ok":
        cell.update(state="crash", older="install 0.1")
    return cell
def comparison_of(before, after):
    differences = [{"aspect": "steps", "text": "<fewer steps", "cure": ""}] * ("shorter" in after and before != after)
    gaps = ["no rows"] * ("blind" in after)
    return {"broken": [], "gaps": gaps, "differences": differences, "cured": [], "flags": {"size": 3}}
for number, script in enumerate(order["scripts"]):
    text, sides = open(script["file"]).read(), script["sides"]
    if "die" in text:
        sys.exit("out of memory")
    if order["command"]:
        print(json.dumps({"script": number, "swapped": [{"flag": "--got", "now": json.dumps(order["command"])}]}))
    texts = {side: open(file).read() for side, file in sides.items()}
    for name in ("small", "large"):
        event = {"script": number, "scenario": name, "cell": cell_of(text, name)}
        if sides:
            event["sides"] = {side: cell_of(each, name) for side, each in texts.items()}
            event["comparison"] = comparison_of(texts["stock"], texts["patched"])
        print(json.dumps(event))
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
    assert '<tr class="faulty">' in sheet
    assert "torch &lt;9" in sheet
    assert audited.contents() == before

    audited.ok()
    assert json.loads(audited.ok("audit", "--json").out)["totals"]["clean_scripts"] == 2


def test_a_patch_that_does_not_cure_is_not_named(audited):
    audited.write("train_a.py", "x.old\nanother_old_fault\n")
    assert cures(audited.run("audit", "--script", "a", "--json")) == {"a": [[], []]}


def test_stock_is_shown_beside_patched_whether_or_not_the_fixes_are_in(audited):
    for status in (1, 0):
        before = audited.contents()
        ran = audited.run("audit", "--script", "a", "--compare")
        rows = [line.split() for line in ran.out.splitlines()[1:5]]
        assert (ran.status, rows) == (
            status,
            [["stock", "patched"], ["small", "ok!", "ok!"], ["(few", "rows)"], ["large", "fault!", "ok!"]],
        )
        assert audited.contents() == before
        audited.ok()


HEADLINES = [
    "Stock: 0 of 1 scripts clean. Of 2 runs: 1 ok, 0 crashed, 1 with a silent fault, 0 not measured. 2 rows mispaired.",
    "Patched: 1 of 1 scripts clean. Of 2 runs: 2 ok, 0 crashed, 0 with a silent fault, 0 not measured. 0 rows mispaired.",
    "Cures of what the stock side shows: swap.",
]


@pytest.mark.parametrize("is_applied", [False, True])
def test_a_comparison_counts_both_sides_and_names_the_cures(audited, tmp_path, is_applied):
    audited.patch("other", "@@ * @@\n- $x.left\n+ $x.right\n", "Scripts: train_a.py")
    audited.write("train_a.py", "x.old\ny.left\n")
    if is_applied:
        audited.ok()
    before = audited.contents()
    lines = audited.run("audit", "--script", "a", "--compare", "--out", tmp_path).out.splitlines()
    assert lines[-4:-1] == HEADLINES
    assert "  large  cured by swap" in lines
    sheet = (tmp_path / "audit.html").read_text()
    assert re.findall("<p>(.*)</p>", sheet)[:3] == HEADLINES
    assert 'stock: <span class="wrong">fault!  [cured by swap]</span>; patched: ok!</summary>' in sheet
    report = json.loads(audited.run("audit", "--script", "a", "--compare", "--json").out)
    assert [report["totals"][side]["mispaired_rows"] for side in ("stock", "patched")] == [2, 0]
    assert report["scripts"][0]["stock"]["large"]["cures"] == ["swap"]
    assert audited.contents() == before


@pytest.mark.parametrize(
    ("text", "words"),
    [("x.old\ny.older\n", "cured by the fixes as a whole"), ("x.old\nbold\n", "no patch was found to cure this")],
)
def test_a_claim_alone_names_no_cure_of_the_stock_side(audited, text, words):
    audited.patch("other", "@@ * @@\n- $x.older\n+ $x.newer\n", "Scripts: train_a.py")
    audited.write("train_a.py", text)
    audited.run()
    out = audited.run("audit", "--script", "a", "--compare").out
    assert (f"  large  {words}\n" in out, "swap" in out) == (True, False)


def test_the_cures_of_the_users_own_command_are_named_once_they_are_in(audited):
    for name, size in (("met", 3), ("unmet", 4)):
        hunk = f"@@ * @@\n- $x.{name}{'_old' * (size == 3)}\n+ $x.{name}_new\n"
        audited.patch(name, hunk, "Scripts: train_b.py", "Audit: another", f"When: size == {size}")
    audited.write("train_b.py", "x.met_old\ny.unmet\n")
    audited.run("--only", "met", "unmet")
    ran = diffmend("audit", *audited.target, "--checkout", audited.tree, "--compare", "--script", "b", "--", "-x")
    assert "Cures of what the stock side shows: met.\n" in ran.out


def test_the_marks_of_a_comparison_show_each_version_that_is_counted(audited):
    audited.patch("other", "@@ * @@\n- $x.older\n+ $x.newer\n", "Scripts: train_a.py")
    audited.write("train_a.py", "x.old\ny.older\n")
    audited.ok("--only", "swap")
    ran = audited.run("audit", "--compare")
    rows = [" ".join(line.split()) for line in ran.out.splitlines()[1:7]]
    assert rows[:3] == ["a, stock ok fa", "a, patched ok ok", "a, as it is ok fa"]
    assert rows[3:] == ["b, stock ok fa", "b, patched ok ok", "b, as it is ok ok"]
    counts = re.findall(r"(?m)^([\w ]+): (\d) of 2 scripts clean", ran.out)
    assert (ran.status, counts) == (1, [("Stock", "0"), ("Patched", "2"), ("As it is", "1")])


@pytest.mark.parametrize(
    ("headers", "state"),
    [
        ([], "harm"),
        (["Changes: rows"], "harm"),
        (["Changes: steps", "When: size > 3"], "harm"),
        (["Changes: *_b.py: steps"], "harm"),
        (["Changes: rows steps"], "explained"),
        (["Changes: steps", "When: size == 3"], "explained"),
        (["Changes: steps when size == 3", "When: size > 3"], "explained"),
        (["Changes: steps when size > 3", "When: size == 3"], "harm"),
    ],
)
def test_a_difference_is_harm_unless_an_applied_patch_says_so_of_this_run(audited, tmp_path, headers, state):
    audited.patch("cut", "@@ * @@\n- $x.longer\n+ $x.shorter\n", "Scripts: train_a.py train_b.py", *headers)
    audited.write("train_a.py", "x.longer\n")
    for _ in ("before apply", "after it"):
        ran = audited.run("audit", "--script", "a", "--compare", "--json", "--out", tmp_path)
        report = json.loads(ran.out)
        assert (ran.status, report["ok"]) == ((1, False) if state == "harm" else (0, True))
        assert report["scripts"][0]["comparisons"]["small"]["state"] == state
        assert ("harm: &lt;fewer steps</span>" in (tmp_path / "audit.html").read_text()) == (state == "harm")
        audited.run("--only", "cut")
    text = audited.run("audit", "--script", "a", "--compare").out
    assert ("The fixes do harm in 2 of 2 runs." if state == "harm" else "<fewer steps, as cut says") in text


@pytest.mark.parametrize(("text", "phrase"), [("x.blind\n", "no rows"), ("x.new\n", "in without a record: swap")])
def test_a_comparison_that_was_not_measured_does_not_hold(audited, text, phrase):
    audited.write("train_a.py", text)
    ran = audited.run("audit", "--script", "a", "--compare")
    assert (ran.status, phrase in ran.out, "was not measured in 2 of 2 runs" in ran.out) == (1, True, True)


@pytest.mark.parametrize(
    ("words", "command"),
    [
        (["--script", "a", "--", "--size=3"], {"flags": ["--size=3"], "ranks": 1}),
        (["--", "torchrun", "--nproc_per_node", "4", "tree/train_a.py", "-x"], {"flags": ["-x"], "ranks": 4}),
        (["--", "python tree/train_a.py --prompt 'a cat'"], {"flags": ["--prompt", "a cat"], "ranks": 1}),
    ],
)
def test_the_users_own_flags_reach_the_auditor(audited, words, command):
    ran = diffmend("audit", *audited.target, "--checkout", audited.tree, "--json", *words)
    (script,) = json.loads(ran.out)["scripts"]
    assert json.loads(script["swapped"][0]["now"]).items() >= command.items()


def test_the_sheet_names_the_command_without_its_secrets(audited, tmp_path):
    command = [
        "HF_TOKEN=s3cret",
        "python",
        "tree/train_a.py",
        "--hub_token",
        "s3cret",
        "--api_key=s3cret",
        "--a",
        "<i>",
    ]
    diffmend("audit", *audited.target, "--checkout", audited.tree, "--out", "out", "--", *command)
    (shown,) = re.findall("<code>(.*)</code>", (tmp_path / "out/audit.html").read_text())
    assert "-- HF_TOKEN=*** python tree/train_a.py --hub_token *** --api_key=*** --a " in shown
    assert "<i>" not in shown


@pytest.mark.parametrize(("text", "state"), [("x.old\nancient\n", "crash"), ("ancient_old\n", "not-measured")])
def test_a_crash_beside_a_newer_library_counts_only_if_a_patch_cures_it(audited, text, state):
    audited.write("train_a.py", text)
    cell = json.loads(audited.run("audit", "--script", "a", "--json").out)["scripts"][0]["cells"]["large"]
    assert (cell["state"], "install 0.1" in cell["text"]) == (state, state != "crash")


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
        (["audit", "--only", "swap"], "not with audit"),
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


@pytest.mark.parametrize("words", [["--", "--size=3"], ["--script", "a", "--scenario", "small", "--", "--size=3"]])
def test_own_flags_are_for_one_run(audited, words):
    diffmend("audit", *audited.target, "--checkout", audited.tree, *words).refused(2, "one run of one script")
