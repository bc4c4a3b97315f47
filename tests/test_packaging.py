import json
import zipfile

from tests.engine.project import diffmend


def test_torch_comes_only_with_an_extra(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (metadata,) = (archive.read(name).decode() for name in archive.namelist() if name.endswith("/METADATA"))
    required = [line for line in metadata.splitlines() if line.startswith("Requires-Dist")]
    assert any("torch" in line for line in required)
    assert all("extra ==" in line for line in required)


def test_the_installed_command_works_outside_the_clone(installed, tmp_path):
    # Listing reads every pin and patch, and every plugin function that a patch pulls in.
    assert json.loads(installed("list", "--json").stdout) == json.loads(diffmend("list", "--json").out)
    assert installed("--target", "sample").returncode == 0
    assert "len(kept)" in (tmp_path / "upstream/sample/stats/report.py").read_text()
    assert "in a clone of diffmend" in installed("verify", "--target", "sample").stderr
