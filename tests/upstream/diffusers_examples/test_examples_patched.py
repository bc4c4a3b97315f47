"""The other families, beyond their proofs: planted faults, copies, conditions, and the commands of their READMEs."""

import json
import re
import shlex
from pathlib import Path

import pytest

from diffmend.patchfile import Run
from diffmend.planning import identify
from diffmend.scan import FileSet, scripts_in, values_of
from diffmend.system.launcher import Command
from diffmend.workspace import Tree
from diffmend_plugins.audit.auditor import Unfit
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.tracer.run_log import LATER, OTHER_VAE, OWN_OUTPUT, REPLACED
from tests.engine.project import ROOT, diffmend
from tests.upstream.diffusers_examples.test_conditions import command_of, shared_facts_of
from tests.upstream.matrix import thorough
from tools.census_file import census

pytestmark = pytest.mark.target("diffusers", one_pin=True)
CENSUS = {name: script["stock"] for name, script in census()["scripts"].items() if script["part"] == "families"}
QUICK_COMMANDS = ("textual_inversion", "train_lcm_distill_sd_wds")
SCALED, TARGET = "latents = latents * vae.config.scaling_factor", "target = noise\n"
PLANTS = {
    "another scale": ("train_text_to_image", "infer", SCALED, "pass", r"disagree on the image's latent; .*\[latent-scale]$"),
    "another target": ("train_text_to_image", "infer", TARGET, "target = -noise\n", "does not ask for epsilon"),
    "another flow": ("train_dreambooth_lora_lumina2", "infer", "target = model_input - noise", "target = noise - model_input", "does not ask for the flow"),
    "another rate": ("train_controlnet", "dropout", "random.random() < args", "8 * random.random() < args", r"dropped in \d+ of 80 rows, at a rate of 0.5"),
    "no seed": ("textual_inversion", "seed", "set_seed(args.seed)", "pass", "not those of another run with that seed"),
    "swapped controls": ("train_controlnet", "plain", "cond=controlnet_image", "cond=controlnet_image.flip(0)", "^8 of 10 rows with a wrong source"),
    "another range": ("train_text_to_image_lora", "infer", "Normalize([0.5], [0.5])", "Normalize([0], [1])", r"disagree on the image's latent; .*\[pixel-range]$"),
    "another shift": ("train_control_flux", "infer", "- vae.config.shift_factor", "", r"disagree on the source image, the image's latent; .*\[latent-scale]$"),
    "another pooled embedding": ("train_text_to_image_lora_sdxl", "infer", '"text_embeds": pooled', '"text_embeds": -pooled', "disagree on the pooled embedding"),
    "another size": ("train_text_to_image_lora_sdxl", "infer", "target_size = (args.resolution,", "target_size = (1024,", "disagree on size and crop$"),
    "a source of another crop": ("train_instruct_pix2pix", "centre", "args.center_crop) for image in examples[orig", "False) for image in examples[orig", "source image is cropped otherwise"),
    "zeros for a caption": ("train_text_to_image_sdxl", "dropout", "empty.to(batch[name])", "0", "becomes zeros"),
    "a source that is never dropped": ("train_instruct_pix2pix", "dropout", "= image_mask * original", "= original", "source image is dropped in 0 of 80"),
    "a frozen input": ("train_control_flux", "blocks", 'name.startswith("x_embedder.")', "False", "trains single_transformer_blocks, transformer_blocks$"),
    "a teacher without guidance": ("train_lcm_distill_sd_wds", "infer", "cond_pred_x0 + w * (", "cond_pred_x0 + 0 * (", "not one guided step of the teacher"),
    "a target at the student's timestep": ("train_lcm_distill_lora_sdxl", "infer", "start_timesteps - topk", "start_timesteps", "not told the timestep that comes next"),
    "a target without its skip": ("train_lcm_distill_sd_wds", "infer", "target = c_skip * x_prev + c_out", "target = x_prev + c_out", "does not ask the student to end where"),
    "codes of other rows": ("train_amused", "plain", "pixel_values[start_idx:end_idx]", "pixel_values[start_idx:end_idx].flip(0)", "rows mispaired"),
    "no token": ("textual_inversion", "plain", ".format(placeholder_string)", '.format("cat")', "10 of 10 rows mispaired"),
}  # fmt: skip


def path_of(trees, name):
    (path,) = [path for short, path in trees.target.scripts.items() if name in (short, Path(path).stem)]
    return path


@pytest.mark.parametrize("plant", [*list(PLANTS)[:6], *thorough(*list(PLANTS)[6:])])
def test_a_planted_fault_is_reported(trees, auditor, tmp_path, plant):
    name, scenario, old, new, text = PLANTS[plant]
    path = path_of(trees, name)
    script = (trees.patched / path).read_text()
    assert old in script
    (tmp_path / "mine.py").write_text(script.replace(old, new))
    cell = auditor.cell(auditor.subject(tmp_path / "mine.py", path), scenarios_of(path)[scenario])
    assert (cell["state"], bool(re.search(text, cell["text"]))) == ("fault", True), cell["text"]


def test_the_census_has_every_script(trees):
    audited = [path for path in trees.target.paths if trees.target.audits(path) and "dreambooth" not in path]
    assert (len(CENSUS), set(CENSUS)) == (33, {name for name, path in trees.target.scripts.items() if path in audited})


def test_the_docs_name_the_folders_that_are_not_covered(trees):
    folders = {path.relative_to(trees.stock).parts[1] for path in trees.stock.glob("examples/*/**/train*.py")}
    folders -= {Path(path).parts[1] for path in trees.target.paths if trees.target.audits(path)}
    page = (ROOT / "docs/families.md").read_text("utf-8")
    assert [folder for folder in sorted(folders) if f"`{folder}`" not in page] == []


@pytest.mark.parametrize("name", CENSUS)
def test_a_renamed_and_edited_copy_is_mended_like_its_original(trees, tmp_path, name):
    path, mine = path_of(trees, name), tmp_path / "mine.py"

    def edited(tree):
        return (tree / path).read_text().replace("optimizer.step()", "optimizer.step()  # mine")

    mine.write_text(edited(trees.stock))
    assert identify(mine, None, trees.target).single.upstream_path == path
    assert diffmend("scan", tmp_path).status == 1
    assert diffmend("scan", tmp_path, "--fix").status == 0
    assert mine.read_text() == edited(trees.patched)


@pytest.mark.parametrize(
    ("name", "old", "new", "patch"),
    [
        ("train_controlnet_sd3", "vae.encode(controlnet_image)", "vae.encode(2 * controlnet_image - 1)", "control-conditioning"),
        ("train_controlnet_sd3", 'examples["conditioning_pixel_values"] = conditioning_images', 'examples["conditioning_pixel_values"] = [2 * each - 1 for each in conditioning_images]', "control-conditioning"),
        ("train_controlnet_sdxl", "bsz = latents.shape[0]", "bsz = len(latents); drop_rows(batch, args.proportion_empty_prompts)", "empty-prompts"),
        ("train_t2i_adapter_sdxl", "params_to_optimize = t2iadapter.parameters()", "params_to_optimize = [*t2iadapter.parameters(), *unet.parameters()]", "frozen-unet"),
    ],
)  # fmt: skip
def test_a_copy_that_went_its_own_way_is_a_conflict(trees, tmp_path, name, old, new, patch):
    text = (trees.stock / path_of(trees, name)).read_text()
    assert old in text
    (tmp_path / "mine.py").write_text(text.replace(old, new))
    report = json.loads(diffmend("status", "--target", "diffusers", "--file", tmp_path / "mine.py", "--json").out)
    assert {each["name"]: each["state"] for each in report["patches"]}[patch] == "conflict"


def default_schedule_in(text):
    return "cosine" if re.search(r'"--lr_scheduler",\s*type=str,\s*default="cosine"', text) else "constant"


def options_in(text):
    return set(re.findall(r'add_argument\(\s*"(--\w+)"', text))


@pytest.mark.parametrize("name", CENSUS)
def test_the_readme_scenario_has_the_flags_of_upstreams_readme(trees, name):
    path = trees.stock / path_of(trees, name)
    pages = "\n".join(page.read_text() for page in sorted(path.parent.glob("README*"))).replace("\\\n", " ")
    started = path.name.replace("_image_to_video", "")  # for which its README says to take the other's command
    started = re.sub(r"lora_(decoder|prior)", r"\1_lora", started)  # as Kandinsky's README misnames them
    launcher, flags = re.search(rf"accelerate launch(.*)[ /]{started}([^`\n]*)", pages).groups()
    words = shlex.split(re.sub(r"(--\w+) +(?=\w)", r"\1=", flags))
    given = {word.partition("=")[0]: word for word in words if word.startswith("--")}
    given.setdefault("--lr_scheduler", f"--lr_scheduler={default_schedule_in(path.read_text())}")
    run = scenarios_of(path.name)["readme"].run
    assert run.launcher_precision == "".join(re.findall("fp16|bf16", launcher))
    # The user's own words, and the number of workers, do not count.
    ours = [
        re.sub(r"^(--id_token|--validation_prompts?|--dataloader_num_workers)=.*", r"\1", each)
        for each in run.switches
    ]
    if {"--validation_prompts", "--validation_steps", "--validation_images"} & set(given):
        given.update(dict.fromkeys(("--validation_prompt", "--validation_steps=2")))  # which switch validation on
    assert [each for each in ours if each not in (given.get(each.partition("=")[0]), *given)] == []
    switches = {flag for flag, word in given.items() if re.search(rf'"{flag}",\s*(default=False,\s*)?action="store_true"', path.read_text())}  # fmt: skip
    if scenarios_of(path.name)["readme"].prior:  # with our own class images
        switches -= {"--with_prior_preservation", "--real_prior"}
    assert switches - set(run.switches) <= {"--push_to_hub", "--enable_xformers_memory_efficient_attention"}


def facts_of(scenario):
    """What `scan` cannot know of a run, and says "may" for."""
    run = scenario.run
    base, is_tall = run.base if run else "", bool(run and run.compares == "crops")
    is_float16 = bool(run and "fp16" in f"{run.launcher_precision} {run.switches}")
    return {
        **shared_facts_of(scenario),
        "a row lacks its caption or picture, or a column of pictures holds text": bool(scenario.flaw),
        "over a tenth of the clips are too short, damaged or without a caption": scenario.flaw == "caption",
        "TensorBoard is installed, and not just tensorboardX": False,  # as for the census
        **({"conditional_frames_probs": '{"1": 1}'} if run and run.compares else {}),  # which JSON parses
        "the decoder's model card does not name your prior": base == OWN_OUTPUT,
        **({"pretrained_decoder_model_name_or_path": "output"} if base == OWN_OUTPUT else {}),
        "the run reaches --validation_steps": bool(run and "--validation_steps" in f"{run.switches}"),
        "the decoder's model card names no prior": False,  # where the prior is what is trained
        "webdataset is 1.0 or later": True,  # as for the census
        "the clips differ in length": scenario.flaw == "lengths",
        "a long clip has more frames a second than the model": bool(run and run.compares == "motion"),
        "the model is CogVideoX 1.5": base == LATER,
        "the run is on another device than a CUDA GPU": bool(run and run.engine),  # which has no pretend one
        **({"pretrained_vae_model_name_or_path": "vae"} if base == OTHER_VAE else {}),
        "an image is not square": is_tall,
        "a folder of images holds another file": bool(run and run.strays),
        # In a job, `watch` sees idle clipping at any length, unless DeepSpeed does the clipping.
        "a gradient is longer than --max_grad_norm": bool(run and not run.engine),
        "it is not the base model's prediction type": scenario.name != "sample",  # which it refuses
        "the launcher or its configuration sets a precision": bool(run and run.launcher_precision),
        "it runs with pyarrow 21 or later": True,  # as the census does
        "the VAE has force_upcast": is_float16,  # where the audit's overflows
        "the base is an InstructPix2Pix model": base == OWN_OUTPUT,
        "the base model predicts the sample": False,
        "the batches do not divide among the ranks": bool(scenario.images % scenario.ranks),
        "the checkpoint lies in the middle of an epoch": bool(run and run.resumes_at % 2),
        "the checkpoint lies outside --output_dir": bool(run and run.by_path),
        "the data set has a third column": False,
        "the images do not divide into batches": bool(scenario.images % scenario.batch),
        "the processes share no --cache_dir": False,
        "the model at that path has changed since the same command last ran": base == REPLACED,
    }


@pytest.mark.usefixtures("every_library")
@pytest.mark.parametrize("name", CENSUS)
def test_scan_lists_a_faulty_scenario_and_no_sound_one(trees, name):
    """`readme` looks at neither dropout nor random numbers, and few scenarios look for the faults that every run meets."""
    path = path_of(trees, name)
    files = {path: trees.stock / path}
    plan = FileSet(trees.target, Tree(trees.stock), files).plan()
    source, patches, wrong = plan.files.get(path).base, trees.target.patches, {}
    options = options_in(source.text)
    for key, scenario in ((key, each) for key, each in scenarios_of(path).items() if each.fits(options)):
        if scenario.each_flag:  # which is no one command
            continue
        launcher, flags = command_of(scenario, scenario.data(Path("data"), options), options)
        values = values_of(source, Command(launcher, None, flags))
        values["max_train_steps"] = "--max_train_steps" in flags or None  # which the scripts also set themselves
        (script,) = scripts_in(plan, files, {**values, **facts_of(scenario)})
        listed = [each.patch for each in script.findings if each.certain]
        if CENSUS[name][key] != "ok":
            is_right = any(patches[patch].cures_in(path, key) for patch in listed)
        else:
            unseen = ["empty-prompts", "empty-rows"] * (key != "dropout") + ["validation-draws"] * (
                not scenario.reference
            )
            unseen += ["noise-precision"] * (not key.startswith("ends")) + ["cached-seed"] * (key != "cached")
            unseen += ["idle-flags"] * name.endswith("prior")  # which every scenario gives --resolution
            unseen += ["fresh-masks"] * (key == "readme") + ["saved-parts"] * (not scenario.is_job)
            unseen += ["sequence-length"] * (key != "infer") + ["id-token"] * (key != "token")
            is_right = all(patch in unseen or patches[patch].is_met(path, Run({})).holds for patch in listed)
        wrong.update({} if is_right else {key: listed})
    assert wrong == {}


@pytest.mark.parametrize("name", [*QUICK_COMMANDS, *thorough(*sorted(set(CENSUS) - set(QUICK_COMMANDS)))])
def test_a_command_of_ones_own_is_audited(trees, auditor, name):
    path = path_of(trees, name)
    subject = auditor.subject(trees.patched / path)
    if name == "train_llada2":
        with pytest.raises(Unfit, match="cannot read the rows of a text model"):
            auditor.own_run(subject, path, {"flags": []})
        return
    sources = ("--dataset_name", "--train_data_dir", "--train_shards_path_or_url", "--instance_data_dataset")
    data = next((flag for flag in sources if flag in subject.options), "--instance_data_dir")
    flags = [data, "mine", "--train_batch_size=8"]
    flags += [f"{flag}=512" for flag in ("--resolution", "--height", "--max_train_steps") if flag in subject.options]
    flags += ["--max_train_samples=512"] if "wds" in name else []
    assert auditor.cell(subject, auditor.own_run(subject, path, {"flags": flags}).scenario)["text"] == "ok"
