import json
import os
import re
import shutil
import subprocess
import sys
import zipfile

import tomllib

from tests.engine.project import ROOT, diffmend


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
    assert "needs pytest" in installed("verify", "--target", "sample").stderr
    proven = installed("verify", "--target", "sample", "--python", sys.executable, "--out", "reports")
    assert (proven.returncode, "2 of 2 proofs hold" in proven.stdout) == (0, True), proven.stderr
    checked = installed(
        "check",
        "--python",
        sys.executable,
        "--target",
        "pyramid-flow",
        "--model_path",
        "m",
        "--anno_file",
        "absent.jsonl",
    )
    assert (checked.returncode, "cannot read absent.jsonl" in checked.stderr) == (2, True)
    assert "lacks " in installed("selftest", "--target", "diffusers", "vae").stderr


def test_the_wheel_has_every_proof_with_what_it_imports(wheel, tmp_path):
    shutil.unpack_archive(wheel, tmp_path, "zip")
    targets = json.loads(diffmend("list", "--json").out)["targets"]
    proofs = {proof for target in targets for patch in target["patches"] for proof in patch["proofs"]}
    data = tmp_path / "diffmend/data"
    command = [sys.executable, "-m", "pytest", "-p", "tests.upstream.proofs", "--whole-matrix", "--co", "-q", *proofs]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path), str(data)])}
    done = subprocess.run(command, cwd=data, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    for named in re.findall(
        r"\{data\}/([\w./-]+)", "".join(path.read_text() for path in data.glob("patches/*/target.txt"))
    ):
        assert (data / named).is_file()


def test_the_extra_for_the_proofs_has_the_releases_that_they_are_tested_with():
    extra = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]["verify"]
    libraries, tools = (
        set(re.findall(r"(?m)^\S+==\S+(?: \S+)*", part))
        for part in (ROOT / "requirements/test.txt").read_text().split("# Tools")
    )
    assert libraries < set(extra) <= libraries | tools
