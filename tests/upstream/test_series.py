"""`pr` on the real pins."""

import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from diffmend.patchfile import Catalog
from diffmend_plugins.harness.forkserver import ENVIRONMENT
from tests.engine.project import ROOT, diffmend, git

PINS = list(Catalog().pins)


@pytest.fixture(autouse=True)
def _identity(monkeypatch):
    monkeypatch.setenv("GIT_AUTHOR_NAME", "Test")
    monkeypatch.setenv("GIT_AUTHOR_EMAIL", "test@example.invalid")


def series_and_clone(trees, label, folder):
    options = ["--target", trees.target.name, "--pin", label, "--checkout", folder / "absent", "--out", folder / "out"]
    assert diffmend("pr", *options).status == 0
    git(folder, "clone", "--quiet", str(trees.stock), "clone")
    return sorted((folder / "out").glob("*.patch")), folder / "clone"


@pytest.mark.parametrize(("name", "label"), PINS)
def test_every_commit_is_sound_and_the_last_is_what_apply_gives(trees_of, tmp_path, name, label):
    trees = trees_of(name, label)
    mails, clone = series_and_clone(trees, label, tmp_path)
    base = git(clone, "rev-parse", "HEAD")
    for mail in mails:
        git(clone, "am", "--keep-cr", str(mail))
        changed = git(clone, "diff", "--name-only", "HEAD~").splitlines()
        for path in changed:
            compile((clone / path).read_bytes(), path, "exec")
        for command in (["check"], ["format", "--check"]) if name == "diffusers" else ():
            assert (
                subprocess.run([sys.executable, "-m", "ruff", *command, "--no-cache", *changed], cwd=clone).returncode
                == 0
            ), mail.name

    applied = {write.name: write.new for write in trees.plan.writes}
    assert {path: (clone / path).read_bytes() for path in applied} == applied
    tests = set(git(clone, "diff", "--name-only", base).splitlines()) - applied.keys()
    assert len(tests) == (3 if name == "diffusers" else 0)
    assert len(mails) == len({unit.patch.name for unit in trees.plan.units if unit.goes_in}) + bool(tests)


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


@pytest.mark.target("diffusers", slow=True)
def test_the_regression_tests_fail_before_the_series_and_pass_after_it(trees, pin, empty_hub, tmp_path):
    """Our tiny models stand in for the two that the tests name on the Hub."""
    mails, clone = series_and_clone(trees, pin, tmp_path)
    environment = {
        **os.environ,
        **ENVIRONMENT,
        "PYTHONPATH": os.pathsep.join([str(clone / "src"), str(ROOT / "plugins")]),
    }
    environment.update(
        HF_HOME=str(tmp_path / "hub"), PATH=os.path.dirname(sys.executable) + os.pathsep + os.environ["PATH"]
    )
    environment.update(empty_hub, PYTHONDONTWRITEBYTECODE="")
    build = (
        "from pathlib import Path; from diffmend_plugins.tiny import qwen_image, sdxl; hub = Path('hf-internal-testing')\n"
        "qwen_image.save_pipeline(hub / 'tiny-qwenimage-pipe'); sdxl.save_pipeline(hub / 'tiny-stable-diffusion-xl-pipe')"
    )
    subprocess.run([sys.executable, "-c", build], cwd=clone, env=environment, check=True, capture_output=True)

    git(clone, "am", str(mails[-1]))
    tests = git(clone, "show", "--format=", "--name-only").splitlines()

    def outcome():
        return subprocess.run(
            [sys.executable, "-m", "pytest", "-q", *tests], cwd=clone, env=environment, capture_output=True, text=True
        ).stdout

    before = outcome()
    assert "3 failed" in before
    assert "assert 'invalid val" in before
    assert "The size of tensor a (2) must match" in before
    assert ("Sizes of tensors must match" if pin == "report" else "'checkpoint-2'") in before
    git(clone, "am", *map(str, mails[:-1]))
    after = outcome()
    assert "3 passed" in after, after[-3000:]
