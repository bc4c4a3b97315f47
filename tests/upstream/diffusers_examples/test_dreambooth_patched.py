"""The patched DreamBooth scripts as a whole. `ci/census.py` runs all of them in every scenario."""

import json
import shutil
import sys

import pytest

from diffmend.selection import Selection
from diffmend_plugins.audit.scenarios import SCENARIOS
from tests.engine.project import diffmend
from tests.upstream.diffusers_examples.releases import assert_passes_ruff

pytestmark = pytest.mark.target("diffusers", slow=True)


def path(name):
    folder = "advanced_diffusion_training" if name.endswith("advanced") else "dreambooth"
    return f"examples/{folder}/train_dreambooth_{name}.py"


@pytest.mark.parametrize(
    ("name", "scenario"),
    [
        ("lora_sdxl", "enc+p1"),
        ("lora_sd3", "plain"),
        ("flux", "enc"),
        ("lora_flux2_klein", "cache"),
        ("lora_flux2_img2img", "cache"),
        ("lora_ideogram4", "captions"),
        ("lora_z_image", "cache"),
        ("lora_sd15_advanced", "plain"),
    ],
)
def test_a_run_without_a_fault_keeps_its_weights(trees, auditor, name, scenario):
    scenario = SCENARIOS[scenario]._replace(images=4)
    stock, patched = (auditor.subject(tree / path(name)) for tree in (trees.stock, trees.patched))
    weights = auditor.weights(stock, scenario)
    assert weights == auditor.weights(patched, scenario)
    # The advanced scripts save a second copy for the web UI, named after the output folder.
    digests = [digest for key, digest in weights.items() if not key.startswith("output.safetensors")]
    assert len(set(digests)) > len(digests) / 2  # so they were trained, and are not all zero


def test_no_selection_mends_a_crash_and_leaves_a_silent_fault(trees):
    silent = {"split-weights", "split-snr", "prompt-order", "latent-cache", "caption-cache", "class-images"}
    silent |= {"leftover-images", "short-buckets", "rank-shuffle", "source-range"}
    for patch in trees.target.patches.values():
        if patch.topic == "dreambooth" and any("Error" in cure or "--offload" in cure for cure in patch.cures):
            chosen = Selection(only=[patch.name]).to_apply(trees.target)
            beside = {name for name in silent if trees.target.patches[name].files.keys() & patch.files.keys()}
            assert beside <= set(chosen), patch.name


def test_a_renamed_copy_of_each_script_gets_its_own_patches(trees, tmp_path):
    scripts = sorted({name for unit in trees.plan.units if unit.patch.topic == "dreambooth" for name in unit.paths})
    assert len(scripts) == 20
    for number, script in enumerate(scripts):
        copy = shutil.copyfile(trees.stock / script, tmp_path / f"mine{number}.py")
        assert diffmend("--target", "diffusers", "--file", copy).status == 0
        assert copy.read_bytes() == (trees.patched / script).read_bytes(), script


def test_a_conflict_in_one_script_keeps_no_other_from_being_patched(trees, tmp_path):
    shutil.copytree(trees.stock / "examples", tmp_path / "examples")
    edited = tmp_path / path("lora_sana")
    edited.write_text(mine := edited.read_text().replace("latents_cache[step]", "latents_cache[step % 3]"))
    ran = diffmend("--target", "diffusers", "--checkout", tmp_path)
    assert (ran.status, ran.err.count("conflict:"), "conflict: latent-cache" in ran.err) == (1, 1, True)
    assert edited.read_text() == mine  # its crashes stay, since the cache would mispair behind them
    others = [write for write in trees.plan.writes if write.name != path("lora_sana")]
    assert all((tmp_path / write.name).read_bytes() == write.new for write in others)


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("lora_sdxl", "snr = compute_snr(", "timesteps, _ = timesteps.chunk(2); snr = compute_snr("),
        ("lora_sana", "(weighting.float() * (model_pred_p", "(weighting[1:].float() * (model_pred_p"),
    ],
)
def test_a_users_own_split_is_not_split_again(trees, tmp_path, name, old, new):
    (tmp_path / "mine.py").write_text((trees.stock / path(name)).read_text().replace(old, new))
    ran = diffmend("status", "--target", "diffusers", "--file", tmp_path / "mine.py")
    assert (ran.status, "conflict: split-" in ran.err) == (1, True)


@pytest.mark.parametrize("release", ["v0.38.0", "v0.39.0", "newest"], indirect=True)
def test_the_patches_fit_other_commits(release):
    trees = release("dreambooth")
    assert [unit.detail for unit in trees.plan.conflicts] == []
    assert len(trees.plan.writes) >= 18
    assert_passes_ruff(trees)


def test_the_installed_command_audits_a_users_copy(trees, installed, tmp_path):
    """diffmend lies in an environment without torch, and the copy runs with another one's diffusers."""
    text = (trees.stock / path("lora_sdxl")).read_text().replace("add_time_ids", "size_ids")
    (tmp_path / "mine.py").write_text(text.replace("    main(args)", "    print('my own line')\n    main(args)"))
    audit = ["audit", "--target", "diffusers", "--script", "mine.py", "--out", "sheets"]
    assert "lacks torch" in installed(*audit).stderr

    done = installed(
        *audit, "--checkout", trees.stock, "--python", sys.executable, "--json", "--scenario", "prior1", "prior2"
    )
    cells = json.loads(done.stdout)["scripts"][0]["cells"]
    assert done.returncode == 1
    assert {name: (cell["text"], cell["cures"]) for name, cell in cells.items()} == {
        "prior1": ("ok", []),
        "prior2": ("8 of 20 rows mispaired", ["prompt-order"]),
    }
    assert '<span class="wrong">photo of a stuffed animal' in (tmp_path / "sheets/audit.html").read_text()
    assert "apply --target diffusers --file mine.py" in done.stderr
