"""The tests that go to diffusers with each request, run as upstream runs them. `ci/requests` runs them all."""

import os
import re
import shutil
import subprocess
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import NamedTuple

import pytest

from diffmend.patchfile import Catalog
from diffmend_plugins.audit import forked
from diffmend_plugins.audit.discovery import family_of
from diffmend_plugins.harness.forkserver import ENVIRONMENT, ForkServer
from tests.engine.project import diffmend, git

# Our tiny models stand in for those that the tests name on the Hub.
FAMILIES = {
    "tiny-stable-diffusion-torch": "sd",
    "tiny-stable-diffusion-xl-pipe": "sdxl",
    "tiny-flux-pipe": "flux",
    "tiny-flux-kontext-pipe": "flux",
    "tiny-qwenimage-pipe": "qwen_image",
    "tiny-sana-pipe": "sana",
    "tiny-sd3-pipe": "sd3",
    "tiny-hidream-i1-pipe": "hidream",
}
# And for these, the second model that a family's tiny one brings.
GUIDES = {"DavyMorgan/tiny-controlnet-sd3": "controlnet_sd3", "hf-internal-testing/tiny-adapter": "t2i_adapter"}


class Expected(NamedTuple):
    """How a test fails without its fix, as the comment above that test says."""

    messages: list  # of which the output must have one
    is_behind_a_crash: bool  # another crash comes first, so the fixes that it requires go in before it runs


def expected_failures():
    expected = {}
    for patch in Catalog().target("diffusers").patches.values():
        for test in patch.regression_tests:
            (comment,) = re.findall(r"# Without the fix.*", patch.regression_test(test.text).read_text("utf-8"))
            expected[patch.problem] = Expected(re.findall(r"`(.*?)`", comment), "what it requires" in comment)
    return expected


FAILURES = expected_failures()


def test_every_regression_test_says_how_it_fails():
    assert [problem for problem, expected in FAILURES.items() if not expected.messages] == []


@pytest.fixture
def empty_hub():
    """With the Hub offline, older releases cannot load the LoRA that they saved. So it is online, here, and empty."""

    class NotFound(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(404)
            self.send_header("X-Error-Code", "RepoNotFound")
            self.end_headers()

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), NotFound) as server:
        threading.Thread(target=server.serve_forever).start()
        yield {"HF_HUB_OFFLINE": "0", "HF_ENDPOINT": f"http://127.0.0.1:{server.server_port}", "NO_PROXY": "127.0.0.1"}
        server.shutdown()


def build_models(names, clone):
    with closing(ForkServer([forked.__name__], [clone / "src"])) as server:
        for name in names:
            family = GUIDES.get(name) or FAMILIES.get(name.partition("/")[2])
            if family:
                server.run(forked.save_model, family_of(family), clone / name, folder=clone)
            if name in GUIDES:
                shutil.copytree(clone / name / "adapter", clone / name, dirs_exist_ok=True)
    for part in clone.glob("hf-internal-testing/tiny-hidream-i1-pipe/*_4"):
        shutil.copytree(part, clone / "hf-internal-testing/tiny-random-LlamaForCausalLM", dirs_exist_ok=True)


@pytest.mark.thorough
@pytest.mark.parametrize("problem", FAILURES)
def test_it_fails_without_its_fix_and_passes_with_it(trees_of, problem, empty_hub, tmp_path, monkeypatch):
    pin = "report" if problem == "join-prompts" else "v0.40.0"
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Test")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "test@example.invalid")
    git(tmp_path, "clone", "--quiet", str(trees_of("diffusers", pin).stock), "clone")
    clone, out = tmp_path / "clone", tmp_path / "out"
    assert (
        diffmend("pr", "--split", "--target", "diffusers", "--checkout", clone, "--out", out, "--only", problem).status
        == 0
    )
    *fixes, test_mail = map(str, sorted((out / problem).glob("*.patch")))
    required, fixes = (fixes[:-1], fixes[-1:]) if FAILURES[problem].is_behind_a_crash else ([], fixes)
    git(clone, "am", *required, test_mail)
    test = git(clone, "show", "--format=", "--name-only")
    build_models(set(re.findall(r"[\w-]+/tiny-[\w-]+", (clone / test).read_text())), clone)
    environment = {
        **os.environ,
        **ENVIRONMENT,
        **empty_hub,
        "PYTHONPATH": str(clone / "src"),
        "PYTHONDONTWRITEBYTECODE": "",
    }
    environment.update(
        HF_HOME=str(tmp_path / "hub"), PATH=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    )

    def outcome():
        command = [sys.executable, "-m", "pytest", "-q", "--basetemp", tmp_path / "pytest", test]
        return subprocess.run(command, cwd=clone, env=environment, capture_output=True, text=True).stdout

    before = outcome()
    assert "1 failed" in before, before[-3000:]
    printed = re.sub(r"# Without the fix.*", "", before)
    assert any(message in printed for message in FAILURES[problem].messages), before[-3000:]
    git(clone, "am", *fixes)
    after = outcome()
    assert "1 passed" in after, after[-3000:]
    shutil.rmtree(clone)
