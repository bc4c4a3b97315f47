import pytest

from tests.engine.project import Project
from tests.engine.scanner import Scanner


@pytest.fixture(autouse=True)
def _own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("DIFFMEND_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))  # where accelerate keeps its default configuration
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")  # Git for Windows converts line ends there
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


@pytest.fixture
def scan(project, monkeypatch):
    monkeypatch.chdir(project.tree)
    return Scanner(project)
