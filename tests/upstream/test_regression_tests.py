"""The tests that go upstream with each request, run as upstream runs them. `ci/requests` runs them all."""

import fcntl
import json
import os
import platform
import re
import subprocess
import sys
from functools import cache
from importlib.metadata import version
from typing import NamedTuple

import pytest

from diffmend.patchfile import Catalog
from diffmend.pullrequest.output import OUTPUT_FORMAT, Output, digest_of, output_file, recorded_output
from diffmend_plugins.harness.forkserver import ENVIRONMENT
from tests.engine.project import diffmend, git
from tests.upstream.diffusers_examples.releases import other_libraries
from tests.upstream.hub_models import build_models, empty_hub

TARGETS = {name: Catalog().target(name) for name in ("diffusers", "pyramid-flow", "sdxl-highsigma")}


class Case(NamedTuple):
    target: str
    patch: str
    test: str  # its upstream path
    # How it fails without its fix, as the comment above it says.
    messages: list  # of which the output must have one
    is_behind_a_crash: bool  # another crash comes first, so the fixes that it requires go in before it runs


def all_cases():
    cases = []
    for target in TARGETS.values():
        for patch in target.patches.values():
            for test in patch.regression_tests:
                (comment,) = re.findall(r"# Without the fix.*", patch.regression_test(test.text).read_text("utf-8"))
                messages = re.findall(r"`(.*?)`", comment)
                cases.append(Case(target.name, patch.name, test.text, messages, "what it requires" in comment))
    return cases


each_case = pytest.mark.parametrize("case", all_cases(), ids=lambda case: f"{case.target}-{case.patch}")


@each_case
def test_its_output_is_on_record(case):
    target = TARGETS[case.target]
    output = recorded_output(target, target.patches[case.patch], case.test)
    assert output, f"the test or its fix has changed; run ci/requests --record -k {case.patch}"
    assert any(message in output.before for message in case.messages)
    assert output.after == "1 passed"


def test_none_reads_a_scripts_variables():
    for target in TARGETS.values():
        folder = next(iter(target.patches.values())).target_folder
        for file in folder.rglob("*.py"):
            assert not re.search(r"_getframe|f_locals|currentframe|inspect\.stack", file.read_text("utf-8")), file


@pytest.fixture(scope="session")
def requests_for(trees_of, tmp_path_factory):
    """A clone and the folder of its requests. The cases share both, and with them the models and compiled modules."""

    @cache
    def make(target, label):
        folder = tmp_path_factory.mktemp("requests")
        git(folder, "clone", "--quiet", str(trees_of(target, label).stock), "clone")
        clone, out = folder / "clone", folder / "out"
        assert diffmend("pr", "--split", "--target", target, "--checkout", clone, "--out", out).status == 0
        return clone, out

    return make


@pytest.mark.thorough
@each_case
def test_it_fails_without_its_fix_and_passes_with_it(requests_for, case, tmp_path, monkeypatch):
    target = TARGETS[case.target]
    patch = target.patches[case.patch]
    pin = target.pin("report" if patch.problem == "join-prompts" else None)
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Test")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "test@example.invalid")
    clone, out = requests_for(target.name, pin.label)
    *fixes, test_mail = map(str, sorted((out / patch.problem).glob("*.patch")))
    required, fixes = (fixes[:-1], fixes[-1:]) if case.is_behind_a_crash else ([], fixes)

    git(clone, "reset", "--quiet", "--hard", pin.commit)
    git(clone, "am", "--keep-cr", *required, test_mail)
    build_models((clone / case.test).read_text(), clone)
    before = printed_by(case.test, clone, tmp_path / "before")
    errors = [line for line in errors_in(before) if any(message in line for message in case.messages)]
    assert (summary_of(before), bool(errors)) == ("1 failed", True), before[-3000:]

    git(clone, "am", "--keep-cr", *fixes)
    after = printed_by(case.test, clone, tmp_path / "after")
    assert summary_of(after) == "1 passed", after[-3000:]

    if os.environ.get("DIFFMEND_RECORD"):
        digest = digest_of(target, patch, case.test)
        before = f"{errors[-1]}\n{summary_of(before)}"
        output = Output(digest, pin.commit, machine(), before, summary_of(after), case.is_behind_a_crash)
        record(output_file(patch), case.test, output)


def printed_by(test, clone, scratch):
    """What pytest prints, with its own temporary folder shortened."""
    environment = {**os.environ, **ENVIRONMENT, "PYTHONPATH": str(clone / "src"), "PYTHONDONTWRITEBYTECODE": ""}
    if "deepspeed" in test:
        environment["PYTHONPATH"] = os.pathsep.join(map(str, [clone / "src", *other_libraries("deepspeed")]))
    environment["HF_HOME"] = str(scratch.parent / "hub")
    environment["PATH"] = os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    command = [sys.executable, "-m", "pytest", "-q", "--basetemp", scratch, test]
    with empty_hub() as hub:
        printed = subprocess.run(command, cwd=clone, env={**environment, **hub}, capture_output=True, text=True).stdout
    printed = re.sub(r"\x1b\[\d+m", "", printed)  # torch sets some words in bold
    return re.sub(rf"{re.escape(str(scratch))}/\w+", "TMP", printed).replace(f"{clone}/", "")


def errors_in(printed):
    """pytest marks them with an E, and torch adds the rank. A comparison that follows is kept if it is easy to read."""
    errors = []
    pattern = r"(?m)^E +(?:\[rank\d\]: )?([\w.]*(?:Error|Exception|Failed)\b.*?) *$(?:\nE +(assert .*))?"
    for error, comparison in re.findall(pattern, printed):
        is_readable = 0 < len(comparison) < 100 and not re.search(r"False|not True|\.\.\.|0x|grad_fn", comparison)
        errors.append(f"{error}\n{comparison}" if is_readable else error)
    return errors


def summary_of(printed):
    """pytest's last line, without the warnings and the time."""
    return re.sub(r"(, \d+ warnings?)? in [\d.]+s.*", "", printed.strip().rpartition("\n")[2])


def machine():
    libraries = ", ".join(f"{name} {version(name)}" for name in ("torch", "transformers", "accelerate"))
    return f"a {platform.system()} CPU with Python {platform.python_version()}, {libraries}"


def record(path, test, output):
    with path.open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)  # against the other worker
        file.seek(0)
        tests = json.loads(file.read() or "{}").get("tests", {})
        tests[test] = output._asdict()
        file.truncate(0)
        file.write(json.dumps({"format": OUTPUT_FORMAT, "tests": dict(sorted(tests.items()))}, indent=1) + "\n")
