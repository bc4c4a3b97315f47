"""What the released commit wrote still opens: its checkouts, with and without their record, and its patch files."""

import io
import json
import re
import shutil
import subprocess
import sys
import tarfile

import pytest

from diffmend.patchfile import Catalog
from diffmend.planning import Selection
from tests.engine.project import ROOT, contents, diffmend
from tests.upstream.diffusers_examples.qwen import SCRIPT
from tests.upstream.pyramid_flow.vae_workspace import VAE_ENTRY


def source_of(commit, tmp_path_factory):
    archive = subprocess.run(["git", "-C", ROOT, "archive", commit], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the commit {commit}")
    folder = tmp_path_factory.mktemp("released")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture(scope="session")
def released(tmp_path_factory):
    """It wrote the first format of patch files and of the record."""
    return source_of("14a0cb6", tmp_path_factory)


@pytest.fixture(scope="session")
def released_with_digests(tmp_path_factory):
    """It wrote format 1 of known.txt, and its patches say `Free: *`."""
    return source_of("aec91c1", tmp_path_factory)


def touched_files(trees, tree, folder):
    for path in (path for path in trees.target.paths if (tree / path).exists()):
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(tree / path, folder / path)
    return folder


@pytest.mark.parametrize(("name", "label"), list(Catalog().pins))
def test_a_released_checkout_upgrades_and_reverts(trees_of, released, tmp_path, name, label):
    """It had every guard, and keeps them."""
    trees = trees_of(name, label)
    stock, fresh = (touched_files(trees, trees.stock, tmp_path / folder) for folder in ("stock", "fresh"))
    old = shutil.copytree(stock, tmp_path / "old")
    command = [sys.executable, released / "apply.py", "--target", name, "--checkout", old, "--json"]
    before = json.loads(subprocess.check_output(command))["patches"]

    def run(folder, *arguments):
        ran = diffmend(*arguments, "--target", name, "--checkout", folder, "--json")
        assert ran.status == 0, ran.err
        return json.loads(ran.out)

    clone = shutil.copytree(old, tmp_path / "clone", ignore=shutil.ignore_patterns(".diffmend"))
    states = {patch["name"]: patch["file_states"] for patch in run(clone, "apply", "--with", "guards")["patches"]}
    for patch in before:
        for path, state in patch["file_states"].items():
            assert states[trees.target.renamed.get((patch["name"], path), patch["name"])][path] == state, patch["name"]

    kept = shutil.copytree(old, tmp_path / "kept")
    run(kept, "revert")
    run(old, "apply")
    run(fresh, "apply", "--with", "guards")
    assert contents(old, record=False) == contents(fresh, record=False)
    run(old, "revert")
    assert contents(kept) == contents(old) == contents(stock)


@pytest.mark.parametrize(("name", "label"), list(Catalog().pins))
def test_released_patch_files_apply_as_a_users_own(trees_of, released, tmp_path, name, label):
    trees = trees_of(name, label)
    tree = touched_files(trees, trees.stock, tmp_path / "tree")
    names = [path.stem for path in (released / "patches" / name).glob("*/*.patch")]
    ran = diffmend("--target", name, "--checkout", tree, "--patches", released / "patches", "--only", *names)
    assert (ran.status, "applied" in ran.out) == (0, True), ran.err


@pytest.mark.parametrize("name", ["diffusers", "pyramid-flow", "sdxl-highsigma"])
def test_a_checkout_of_the_later_release_upgrades_and_reverts(trees_of, released_with_digests, tmp_path, name):
    trees = trees_of(name)
    stock, old = (touched_files(trees, trees.stock, tmp_path / folder) for folder in ("stock", "old"))
    subprocess.run(
        [sys.executable, released_with_digests / "apply.py", "--target", name, "--checkout", old], check=True
    )
    clone = shutil.copytree(old, tmp_path / "clone", ignore=shutil.ignore_patterns(".diffmend"))
    for folder in (clone, old):
        ran = diffmend("--target", name, "--checkout", folder)
        assert ran.status == 0, ran.err
    assert contents(old, record=False) == contents(touched_files(trees, trees.patched, tmp_path / "fresh"))
    assert diffmend("revert", "--target", name, "--checkout", old).status == 0
    assert contents(old) == contents(stock)


@pytest.mark.parametrize("name", ["diffusers", "pyramid-flow", "sdxl-highsigma"])
def test_released_digests_still_tell_upstreams_statements(trees_of, released_with_digests, tmp_path, name):
    """As a user's own target, beside which no bundled digest counts. With a comment, every statement is looked up."""
    trees = trees_of(name)
    shutil.copytree(released_with_digests / "patches" / name, tmp_path / "patches/mine")
    tree = touched_files(trees, trees.stock, tmp_path / "tree")
    for file in tree.rglob("*.py"):
        file.write_bytes(b"# mine\n" + file.read_bytes())
    ran = diffmend("status", "--target", "mine", "--patches", tmp_path / "patches", "--checkout", tree, "--json")
    assert (ran.status, ran.err, json.loads(ran.out)["edited"]) == (0, "", [])


@pytest.mark.parametrize(("name", "label"), list(Catalog().pins))
def test_every_released_flag_is_there_by_default(trees_of, released, tmp_path, name, label):
    trees = trees_of(name, label)
    old = touched_files(trees, trees.stock, tmp_path / "old")
    subprocess.run([sys.executable, released / "apply.py", "--target", name, "--checkout", old], check=True)
    for path in (path for path in trees.target.paths if (old / path).exists() and path != VAE_ENTRY):  # it came later
        flags = (
            set(re.findall(r"add_argument\(\s*.(--\w+)", (tree / path).read_text())) for tree in (old, trees.patched)
        )
        assert next(flags) == next(flags), path


def test_each_released_name_of_a_qwen_patch_leads_to_a_patch_of_that_script(released):
    """A record may hold these names."""
    target = Catalog().target("diffusers")
    names = [path.stem for path in (released / "patches/diffusers/qwen-image").glob("*.patch")]
    assert len(names) == 12
    for name in names:
        assert SCRIPT in target.patches[target.renamed.get((name, SCRIPT), name)].files


def test_a_group_selects_every_fix_of_its_scripts_and_no_other():
    target = Catalog().target("diffusers")
    chosen = Selection(only=["qwen-image"]).to_apply(target)
    assert set().union(*chosen.values()) == {SCRIPT}
    assert set(chosen) == {name for name, paths in Selection().to_apply(target).items() if SCRIPT in paths}


def test_a_checkout_that_git_moved_to_another_pin_is_patched_like_a_fresh_one(trees_of, tmp_path):
    for label in ("report", "v0.40.0"):
        trees = trees_of("diffusers", label)
        touched_files(trees, trees.stock, tmp_path / "tree")
        assert diffmend("--target", "diffusers", "--checkout", tmp_path / "tree").status == 0
    assert contents(tmp_path / "tree", record=False) == contents(
        touched_files(trees, trees.patched, tmp_path / "fresh")
    )
    assert diffmend("revert", "--target", "diffusers", "--checkout", tmp_path / "tree").status == 0
    assert contents(tmp_path / "tree") == contents(touched_files(trees, trees.stock, tmp_path / "stock"))
