"""How `scan` and `explain` report what the rules find."""

import json

import pytest

from diffmend.patchfile import Catalog
from diffmend.rules import RULES, hits_in
from diffmend.syntax.source import Source
from diffmend.watch import check_texts
from tests.engine.project import diffmend
from tests.engine.rules.trainer import PLAIN, SOUND, edited

FAULTY = edited(SOUND, ["list(unet.parameters())", "unet.parameters()", " * accelerator.num_processes", ""])


@pytest.fixture
def scan(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *words):
        (tmp_path / "train.py").write_bytes(text.encode())
        return diffmend("scan", *words)

    return run


def names_in(ran):
    return [finding["patch"] for script in json.loads(ran.out)["scripts"] for finding in script["findings"]]


@pytest.mark.parametrize("text", [SOUND, PLAIN])
def test_a_trainer_without_findings_is_not_called_clean(scan, text):
    assert hits_in(Source("train.py", text), RULES.values()) == []
    ran = scan(text)
    assert (ran.status, "no known fault" in ran.out) == (0, False)
    assert "train.py: not checked" in ran.out
    assert "only the general rules looked at it" in ran.out


@pytest.mark.parametrize("spell", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
def test_a_finding_has_the_usual_shape(scan, spell):
    ran = scan(spell(FAULTY), "--json")
    (script,) = json.loads(ran.out)["scripts"]
    assert (ran.status, script["file"], script["target"], script["origin"]) == (1, "train.py", None, None)
    assert script["findings"][1] == {
        "patch": "spent-parameters",
        "severity": "silent",
        "impact": "recipe",
        "line": 38,
        "message": RULES["spent-parameters"].harm,
        "certain": True,
        "fixable": False,
    }


@pytest.mark.parametrize(("ranks", "names"), [(1, ["spent-parameters"]), (2, ["schedule-length", "spent-parameters"])])
def test_a_command_gets_what_it_meets(scan, ranks, names):
    command = f"torchrun --nproc_per_node {ranks} train.py --max_train_steps 9".split()
    assert sorted(names_in(scan(FAULTY, "--json", "--", *command))) == names


def test_a_rule_can_be_skipped_chosen_and_silenced(scan):
    assert names_in(scan(FAULTY, "--json", "--skip", "schedule-*")) == ["spent-parameters"]
    assert names_in(scan(FAULTY, "--json", "--only", "schedule-length")) == ["schedule-length"]
    assert names_in(scan(FAULTY + "# diffmend: ignore[spent-parameters]\n", "--json")) == ["schedule-length"]


def test_fix_changes_nothing(scan, tmp_path):
    assert scan(FAULTY, "--fix").status == 1
    assert [path.read_text() for path in tmp_path.iterdir()] == [FAULTY]


def test_sarif_has_the_rule(scan):
    (run,) = json.loads(scan(FAULTY, "--sarif").out)["runs"]
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == {result["ruleId"] for result in run["results"]}
    assert run["results"][0]["ruleId"] == "general/schedule-length"


def test_a_trainer_that_does_not_parse_is_not_said_to_be_looked_at(scan):
    ran = scan(FAULTY + "(")
    assert ("not checked" in ran.out, "general rules" in ran.out) == (True, False)


@pytest.mark.parametrize("name", RULES)
def test_explain_knows_each_rule(name):
    assert RULES[name].remedy in json.loads(diffmend("explain", name, "--json").out)["patches"][0]["remedy"]


def test_the_names_are_apart_from_those_of_the_targets():
    catalog = Catalog()
    faults = {
        fault
        for name in catalog.names
        for target in [catalog.target(name)]
        for fault in (*target.patches, *target.history.by_name)
    }
    assert faults.isdisjoint(RULES)
    assert faults.union(RULES).isdisjoint(check_texts())
    assert faults.issuperset(name for rule in RULES.values() for name in rule.covered_by)
