import json
import os
import subprocess

import pytest

from tests.engine.project import APPLY, contents, diffmend, git


class Upstream:
    """A repository with two commits, each pinned."""

    def __init__(self, project, pins):
        self.folder = project.two_files().tree
        self.pins = pins
        self.arguments = [*project.target, "--pins", str(pins)]
        git(self.folder, "init")
        self.commits = {}
        for label in ("old", "new"):
            project.write("VERSION", label)
            git(self.folder, "add", ".")
            git(self.folder, "commit", "-m", label)
            self.commits[label] = git(self.folder, "rev-parse", "HEAD", "HEAD^{tree}").split()
        git(self.folder, "tag", "-a", "v1", "-m", "v1", "HEAD~")
        self.pin(self.folder.as_uri())

    def pin(self, url):
        self.pins.write_text(
            "".join(f"demo {label} {url} {' '.join(self.commits[label])}\n" for label in ("new", "old"))
        )

    def run(self, *arguments):
        return diffmend(*arguments, *self.arguments)


@pytest.fixture
def upstream(project, tmp_path):
    return Upstream(project, tmp_path / "pins")


def test_the_first_pin_is_fetched_alone_and_then_cached(upstream, tmp_path):
    ran = upstream.run()
    checkout = tmp_path / "upstream/demo"
    assert ran.status == 0
    assert "Fetching" in ran.err
    assert "Created upstream/demo" in ran.err.replace(os.sep, "/")
    assert git(checkout, "log", "--format=%H") == upstream.commits["new"][0]
    assert git(checkout, "status", "--short").split() == ["M", "a.py", "M", "pkg/b.py", "??", "extra/"]
    assert git(checkout, "config", "remote.origin.url") == upstream.folder.as_uri()
    git(checkout, "fsck")

    upstream.folder.rename(tmp_path / "gone")
    assert upstream.run("--checkout", "second").status == 0
    assert contents(tmp_path / "second") == contents(checkout)


def test_a_git_whose_default_hash_is_sha256(upstream, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    assert upstream.run().status == 0
    assert git(tmp_path / "upstream/demo", "rev-parse", "HEAD") == upstream.commits["new"][0]


@pytest.mark.parametrize("arguments", [["--pin", "old"], ["--ref", "v1"]])
def test_another_commit(upstream, tmp_path, arguments):
    assert upstream.run(*arguments).status == 0
    assert (tmp_path / "upstream/demo/VERSION").read_text() == "old"
    assert upstream.run(*arguments).status == 0
    upstream.run("--pin", "new").refused(2, "is at another commit than new")
    other = json.loads(upstream.run("status", "--pin", "new", "--json").out)
    assert {patch["state"] for patch in other["patches"]} == {"pending"}


def test_source_and_instead_of(upstream, tmp_path, monkeypatch):
    upstream.pin((tmp_path / "gone").as_uri())
    upstream.run().refused(2, "cannot fetch", "--source")
    assert not (tmp_path / "upstream/demo").exists()
    assert upstream.run("--source", "tree").status == 0

    monkeypatch.setenv("GIT_CONFIG_COUNT", "1")
    monkeypatch.setenv("GIT_CONFIG_KEY_0", f"url.{upstream.folder.as_uri()}.insteadOf")
    monkeypatch.setenv("GIT_CONFIG_VALUE_0", (tmp_path / "gone").as_uri())
    assert upstream.run("--pin", "old", "--checkout", "second").status == 0


@pytest.mark.parametrize(("field", "phrase"), [(0, "check the repository and the full name"), (1, "but the pin says")])
def test_a_commit_or_tree_that_differs_from_the_pin(upstream, tmp_path, field, phrase):
    upstream.commits["new"][field] = "1" * 40
    upstream.pin(upstream.folder.as_uri())
    upstream.run().refused(2, phrase)
    upstream.run().refused(2, phrase)
    assert not (tmp_path / "upstream/demo").exists()


def test_no_git(upstream, monkeypatch):
    monkeypatch.setenv("PATH", "")
    upstream.run().refused(2, "git is not on the PATH")
    assert upstream.run("--checkout", upstream.folder).status == 0


def test_a_damaged_cache_is_fetched_again(upstream, tmp_path):
    upstream.run()
    for pack in (tmp_path / "cache").rglob("*.pack"):
        pack.chmod(0o600)
        pack.unlink()
    assert upstream.run("--checkout", "second").status == 0


def test_the_callers_repository_is_left_alone(upstream, tmp_path, monkeypatch):
    before = contents(upstream.folder / ".git")
    monkeypatch.setenv("GIT_DIR", str(upstream.folder / ".git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(upstream.folder))
    monkeypatch.setenv("GIT_INDEX_FILE", str(upstream.folder / ".git/index"))
    assert upstream.run("--pin", "old").status == 0
    assert contents(upstream.folder / ".git") == before
    assert (upstream.folder / "VERSION").read_text() == "new"


def test_several_first_runs_at_once(upstream, tmp_path):
    runs = [
        subprocess.Popen([*APPLY, *upstream.arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        for _ in range(4)
    ]
    told = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0] * 4, told
    assert sum("Changed:" in text for text in told) == 1
    assert [path.name for path in (tmp_path / "upstream").iterdir()] == ["demo"]
    assert (tmp_path / "upstream/demo/pkg/b.py").read_text().count("check") == 1
