import json
import os
import subprocess
import sys
import venv
import zipfile

import pytest

from tests.engine.project import ROOT, diffmend


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", folder], cwd=ROOT, check=True)
    (path,) = folder.glob("*.whl")
    return path


def test_torch_comes_only_with_an_extra(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = (archive.read(name).decode() for name in archive.namelist() if name.endswith("/METADATA"))
    required = [line for line in metadata.splitlines() if line.startswith("Requires-Dist")]
    assert any("torch" in line for line in required)
    assert all("extra ==" in line for line in required)


def test_the_installed_command_works_outside_the_clone(wheel, tmp_path):
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    pip = [sys.executable, "-m", "pip", "--python", scripts / "python"]
    subprocess.run([*pip, "install", "--quiet", "--no-index", wheel], check=True)

    def installed(*arguments):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        return subprocess.run(
            [scripts / "diffmend", *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    # Listing reads every pin and patch, and every plugin function that a patch pulls in.
    assert json.loads(installed("list", "--json").stdout) == json.loads(diffmend("list", "--json").out)
    assert installed("--target", "sample").returncode == 0
    assert "len(kept)" in (tmp_path / "upstream/sample/stats/report.py").read_text()
    assert "in a clone of diffmend" in installed("verify", "--target", "sample").stderr
