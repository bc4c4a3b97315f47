"""The patched DreamBooth scripts as a whole. `ci/census.py` runs all of them in every scenario."""

import ast
import json
import re
import shutil
import sys

import pytest

from diffmend.planning import Selection, identify
from diffmend.verify.proving import proofs_of
from diffmend_plugins.audit.tasks.dreambooth import SCENARIOS
from tests.engine.project import diffmend
from tests.upstream.diffusers_examples import dreambooth_forked
from tests.upstream.diffusers_examples.releases import assert_passes_ruff, other_libraries
from tests.upstream.matrix import thorough

pytestmark = pytest.mark.target("diffusers", one_pin=True)
STANDSTILL = ("--learning_rate=0",)


def path(name):
    folder = "advanced_diffusion_training" if name.endswith("advanced") else "dreambooth"
    return f"examples/{folder}/train_dreambooth_{name}.py"


@pytest.mark.parametrize(
    ("name", "scenario"),
    [
        ("lora_sdxl", "enc+p1"),
        ("lora_flux2_klein", "cache"),
        *thorough(("lora_sd3", "plain"), ("lora_sd3", "enc"), ("flux", "captions"), ("lora_flux2_img2img", "cache")),
        *thorough(("lora_ideogram4", "captions"), ("lora_z_image", "cache"), ("lora_sd15_advanced", "plain")),
    ],
)
def test_a_run_without_a_fault_keeps_its_weights(trees, auditor, name, scenario):
    scenario = SCENARIOS[scenario]._replace(images=4)
    behind = trees.with_just(["encoder-layers", "special-tokens"])  # which change every run of their scripts
    stock, patched = (auditor.subject(tree / path(name)) for tree in (behind, trees.patched))
    weights = auditor.weights(stock, scenario)
    assert weights == auditor.weights(patched, scenario)
    untrained = auditor.weights(patched, scenario._replace(switches=(*scenario.switches, *STANDSTILL)))
    assert untrained.keys() == weights.keys()
    own = [key for key in weights if key.startswith(("pytorch_lora_weights", "transformer"))]  # the rest may be frozen
    assert sum(weights[key] != untrained[key] for key in own) > len(own) / 2


def test_no_selection_mends_a_crash_and_leaves_a_silent_fault(trees):
    silent = {"split-weights", "split-snr", "prompt-order", "latent-cache", "caption-cache", "class-images"}
    silent |= {"leftover-images", "short-buckets", "rank-shuffle", "source-range"}
    for patch in trees.target.patches.values():
        ends_a_crash = any("Error" in cure or "--offload" in cure for cure in patch.cures)
        is_of_steps = not any("test_job_proofs" in proof for proof in proofs_of(patch))  # which the others do not hide
        if patch.topic == "dreambooth" and patch.severity != "guard" and ends_a_crash and is_of_steps:
            chosen = Selection(only=[patch.name]).to_apply(trees.target)
            beside = {
                (name, path)
                for name in silent
                for path in patch.files
                if path in trees.target.patches[name].files and "qwen" not in path
            }
            assert beside - {(name, path) for name, paths in chosen.items() for path in paths} == set(), patch.name


@pytest.mark.parametrize(("command", "name", "count"), [("apply", "embedding-path", 2), ("revert", "prompt-order", 3)])
def test_a_selection_changes_the_scripts_of_its_fix_alone(trees, tmp_path, command, name, count):
    shutil.copytree(trees.stock / "examples", tmp_path / "examples")
    where = ["--target", "diffusers", "--checkout", tmp_path, "--json"]
    if command == "revert":
        diffmend(*where)
    changed = json.loads(diffmend(command, *where, "--only", name).out)["changed"]
    assert (changed, len(changed)) == (sorted(trees.target.patches[name].files), count)


def test_the_report_fits_a_screen(trees, tmp_path):
    shutil.copytree(trees.stock / "examples", tmp_path / "examples")
    ran = diffmend("--target", "diffusers", "--checkout", tmp_path)
    assert len((ran.out + ran.err).splitlines()) <= 28  # a first run also says that it fetched and made the checkout
    assert all(patch.severity or patch.optional for patch in trees.target.patches.values())


def test_a_renamed_copy_of_each_script_gets_its_own_patches(trees, tmp_path):
    """Also under the name of another script."""
    scripts = trees.target.paths
    assert len(scripts) == 55
    for number, script in enumerate(scripts):
        for name in (f"mine{number}.py", "train_dreambooth.py"):
            copy = shutil.copyfile(trees.stock / script, tmp_path / name)  # over the one that was patched last
            assert identify(copy, None, trees.target).single.upstream_path == script
        if number % 6 == 0:
            ran = diffmend("--target", "diffusers", "--file", copy)
            assert (ran.status, f"taken for {script}\n" in ran.out) == (0, True), ran
            assert copy.read_bytes() == (trees.patched / script).read_bytes(), script


@pytest.mark.parametrize("release", ["v0.24.0"], indirect=True)
def test_an_old_sdxl_lora_script_is_not_taken_for_the_plain_one(release, tmp_path):
    text = (release("dreambooth").stock / path("lora_sdxl")).read_text()
    (tmp_path / "mine.py").write_text(text)
    status = ["status", "--target", "diffusers", "--file", tmp_path / "mine.py"]
    assert f"taken for {path('lora_sdxl')}" in diffmend(*status).out
    (tmp_path / "mine.py").write_text(re.sub("(?i)lora", "mine", text))
    assert f"taken for {path('lora_sdxl')}" in diffmend(*status).out  # by its statements, without the keywords


@pytest.mark.parametrize("release", ["v0.31.0"], indirect=True)
def test_an_old_function_is_called_with_the_keywords_that_it_takes(release):
    trees = release("encoder-prompts")
    assert trees.plan.conflicts == []
    for tree, is_taken in ((trees.stock, False), (trees.patched, True)):
        module = ast.parse((tree / path("sd3")).read_text())
        (function,) = [node for node in module.body if getattr(node, "name", "") == "encode_prompt"]
        calls = [node for node in ast.walk(module) if getattr(getattr(node, "func", None), "id", "") == function.name]
        passed = {keyword.arg for call in calls for keyword in call.keywords}
        assert passed
        assert (passed <= {each.arg for each in function.args.args}) == is_taken


def patches_of(checkout):
    return json.loads(diffmend("status", "--target", "diffusers", "--checkout", checkout, "--json").out)["patches"]


def test_a_conflict_in_one_script_keeps_no_other_from_being_patched(trees, tmp_path):
    shutil.copytree(trees.stock / "examples", tmp_path / "examples")
    edited = tmp_path / path("lora_sana")
    edited.write_text(edited.read_text().replace("latents_cache[step]", "latents_cache[step % 3]"))
    ran = diffmend("--target", "diffusers", "--checkout", tmp_path)
    assert (ran.status, ran.err.count("conflict:"), "conflict: latent-cache" in ran.err) == (1, 1, True)
    # Its crashes stay, since the cache would mispair behind them.
    states = {each["name"]: each["file_states"].get(path("lora_sana")) for each in patches_of(tmp_path)}
    assert [states[name] for name in ("prompt-rows", "split-weights", "wrapped-models")] == ["pending"] * 3
    assert (states["class-barrier"], "latents_cache[step % 3]" in edited.read_text()) == ("applied", True)
    others = [write for write in trees.plan.writes if write.name != path("lora_sana")]
    assert all((tmp_path / write.name).read_bytes() == write.new for write in others)


@pytest.fixture
def run_job(trees, auditor):
    def run(job, name, scenario, *more):
        subject = auditor.subject(trees.patched / path(name))
        with auditor.prepared(subject, scenario, epochs=1) as (_, flags, _):
            arguments = (str(subject.script), [*flags, *more], auditor.scratch)
            return auditor.server.run(job, *arguments, folder=auditor.scratch)[0]

    return run


@pytest.mark.parametrize("name", ["lora_flux2", *thorough("lora_qwen_image", "lora_ideogram4", "lora_flux_kontext")])
def test_more_class_images_cost_their_latents_and_nothing_else(run_job, name):
    def costs(count, *switches):
        scenario = SCENARIOS["prior2"]._replace(images=4, class_images=count, captions=True, switches=switches)
        return run_job(dreambooth_forked.costs, name, scenario)

    few, many = costs(4), costs(24)
    assert few.encoded_captions == many.encoded_captions <= 6  # upstream encodes the class prompt at start-up too
    assert many.encoder_passes <= 5
    assert many.cached_bytes <= 1.1 * few.cached_bytes  # the padding depends on which captions share a pass
    few_latents, many_latents = (costs(count, "--cache_latents").cached_bytes for count in (4, 24))
    assert many_latents - many.cached_bytes <= (4 + 24) / (4 + 4) * (few_latents - few.cached_bytes)


def test_the_caches_take_a_batch_whose_tuples_are_lists(run_job):
    assert run_job(dreambooth_forked.train_with_lists_for_tuples, "lora_z_image", SCENARIOS["cache+p"]) is None


@pytest.mark.parametrize(
    ("name", "scenario", "old", "new"),
    [
        ("lora_sdxl", "weight2", "snr = compute_snr(noise_scheduler, timesteps)", "{}; snr, timesteps = snr[:2], timesteps[:2]"),
        ("lora_flux2_img2img", "source", "= Flux2ImageProcessor()", "= Flux2ImageProcessor(); image_processor.register_to_config(do_normalize=False)"),
        ("lora_hidream", "captions", 'example["instance_prompt"] = caption', "{} + str(random.random())[-2:]"),
    ],
)  # fmt: skip
def test_a_fix_does_no_harm_where_the_owner_was_first(trees, auditor, tmp_path, name, scenario, old, new):
    """The last copy draws its captions anew in each epoch."""
    text = (trees.stock / path(name)).read_text()
    assert old in text
    (tmp_path / "mine.py").write_text(text.replace(old, new.format(old)))
    ran = diffmend("--target", "diffusers", "--file", tmp_path / "mine.py")
    # velocity-snr reads the SNR, which one owner has changed.
    assert re.findall(r"conflict: ([\w-]+):", ran.err) == ["velocity-snr"] * ("compute_snr" in old), ran.err
    assert ran.status == ("compute_snr" in old)
    scenario = SCENARIOS[scenario]._replace(images=4, class_images=4)
    assert auditor.cell(auditor.subject(tmp_path / "mine.py", path(name)), scenario)["text"] == "ok"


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


@pytest.mark.thorough
def test_flags_that_train_the_text_encoder_name_their_cure_on_the_newest_libraries(trees, tmp_path, monkeypatch):
    """The scenario's name does not say that one of its flags comes with --train_text_encoder."""
    if not other_libraries("newest"):
        pytest.skip("needs the second set of libraries that ci/environment installs")
    monkeypatch.setenv("PYTHONPATH", str(*other_libraries("newest")))
    audit = ["audit", "--target", "diffusers", "--checkout", trees.stock, "--out", tmp_path, "--json"]
    (script,) = json.loads(diffmend(*audit, "--script", "lora_sdxl", "--scenario", "flags").out)["scripts"]
    assert "names of the text encoder lack text_model" in script["cells"]["flags"]["text"]
    assert "clip-names" in script["cells"]["flags"]["cures"]


@pytest.mark.thorough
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
