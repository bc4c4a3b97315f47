"""What upstream wrote, as cases: each distinct version of the scripts that `audit` knows, and the research projects."""

import difflib
import shutil
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from diffmend.upstream import fetch_ref, git, git_bytes, repository_of
from diffmend_plugins.audit.differences import Stop, compare
from diffmend_plugins.tracer.run_log import Run
from tests.corpus import research
from tests.corpus.diffusers_runs import run
from tests.corpus.runners import stock_of
from tests.corpus.trial import Result, comparison_of, fix, scan
from tests.corpus.versions import release_tags, version_digest
from tests.upstream.proofs import load_target

# Each with its reason. Any other script that runs neither before nor after the fixes fails the job.
CANNOT_RUN = {
    "research/colossalai/*": "it needs ColossalAI, which needs a GPU",
    "research/flux_lora_quantization/*": "it loads the transformer in 4 bits, which needs a GPU, and a data set from the Hub",
    "research/intel_opts/textual_inversion/*": "it needs Intel's extension, which has no build for this torch",
    "research/intel_opts/textual_inversion_dfq/*": "it needs Intel's Neural Compressor",
    "research/lora/*": "it leaves its UNet on the CPU, and its --use_peft needs a peft older than 0.5",
    "research/onnxruntime/*": "it needs ONNX Runtime's training build",
    "*/train_cosmos_predict25_lora": "it has no way to resume, and the census runs it",
    "*/train_llada2": "it has no way to resume, and the census runs it",
    "v0.2[2-7].*/train_text_to_image_lora_prior": "it fixes its LoRA's width at the released prior's 2048",
    "v0.2[67].*/train_text_to_image_lora_decoder": "its own release refuses its attention processors as deprecated",
    "v0.24.0/train_lcm_distill_*sd_wds": "it takes four columns from a batch of two",
    "v0.24.0/train_lcm_distill_sdxl_wds": "its first step meets a tensor that it left on the CPU",
    "v0.25.*/train_lcm_distill_sd*_wds": "its student has no width for the embedding of the guidance scale",
    "v0.2[67].*/train_lcm_distill_sd*_wds": "it fails to load one of its UNets' weights into another",
    "v0.24.0/train_lcm_distill_lora_sdxl_wds": "it needs a newer peft than the other scripts of its time run on",
    "v0.24.0/train_text_to_image_lora": "it leaves its adapter on the CPU, and so crashes on a GPU",
    "v0.31.0/train_controlnet_sd3": "its own release cannot make a ControlNet of a transformer",
    "v0.32.0/train_control_lora_flux": "it needs a newer peft than the other scripts of its time run on",
    "v0.21.0/train_instruct_pix2pix_sdxl": "its parser does not build, since a flag's type is the string 'choice'",
}
FLAGS = {
    "*/train_text_to_image_lora": "--num_validation_images=0",  # early versions draw pictures even without a prompt
    "v0.2[0-8].*/train_custom_diffusion": "--no_safe_serialization",  # their library cannot save its layers otherwise
}


class Version(NamedTuple):
    name: str
    script: str  # the upstream path of the script that it is taken for
    files: dict  # the bytes of the script, which comes first, and of the modules beside it, by their names
    release: str  # whose libraries run it; empty for the pin
    run: object


def _blob(commit, path):
    return git_bytes(repository_of(commit), b"", "--git-dir=.", "cat-file", "blob", f"{commit}:{path}")


def released_versions():
    """Each under the first release that has it."""
    target, versions = load_target("diffusers"), {}
    for tag in release_tags(target.pin(None).url):
        commit = fetch_ref(target.pin(None).url, tag)
        present = git(repository_of(commit), "--git-dir=.", "ls-tree", "-r", "--name-only", commit, "examples")
        present = set(present.splitlines())
        for path in sorted(filter(target.audits, present.intersection(target.paths))):
            helper = f"{Path(path).parent}/discriminator.py"  # which VQGAN imports
            files = {Path(each).name: _blob(commit, each) for each in (path, helper) if each in present}
            name = f"{tag}/{Path(path).stem}"
            spec = run("resume", " ".join(flags for glob, flags in FLAGS.items() if fnmatchcase(name, glob)))
            versions.setdefault(version_digest(files[Path(path).name]), Version(name, path, files, tag, spec))
    return list(versions.values())


def research_projects(scratch):
    """As the pin has them."""
    folder, versions = stock_of("diffusers", "", scratch / "pin") / "examples" / "research_projects", []
    for found in scan(folder)["scripts"]:
        if not found["origin"]:
            continue  # only the general rules have looked at it
        file = folder / found["file"]
        files = {each.name: each.read_bytes() for each in (file, *sorted(file.parent.glob("*.py")))}
        own = [each for glob, each in research.RUNS.items() if fnmatchcase(found["file"], glob)]
        release, spec = own[0] if own else ("", run("resume"))
        versions.append(Version(f"research/{found['file'][:-3]}", found["origin"], files, release, spec))
    shutil.rmtree(scratch / "pin")
    return versions


def try_version(version, runner, scratch, diffs):
    """An ordinary run before and after the fixes, and a resumed one. The diff is written in any case."""
    before, after, name = scratch / "before", scratch / "after", next(iter(version.files))
    before.mkdir(parents=True)
    for each, text in version.files.items():
        (before / each).write_bytes(text)
    names = fix(before, after, name)
    old_lines, new_lines = ((folder / name).read_text("utf-8").splitlines(True) for folder in (before, after))
    diff = diffs / f"{version.name}.diff"
    diff.parent.mkdir(parents=True, exist_ok=True)
    diff.write_text("".join(difflib.unified_diff(old_lines, new_lines, name, " ".join(names), n=5)), "utf-8")
    if not names:
        return Result([], ["no fix goes in"])
    reason = next((text for glob, text in CANNOT_RUN.items() if fnmatchcase(version.name, glob)), "")
    if reason:
        return Result([], ["cannot run", f"{reason}; read {diff}"])

    def comparison(old, new):
        if isinstance(old, Stop) and not isinstance(new, Stop):  # one that does not even start is cured too
            old = old._replace(is_crash=True)
        found = compare(old, new)
        # A script that skips batches itself draws a new order when it resumes. Which rows it then repeats is chance.
        if "resume-position" not in names and all(
            "other_weights" in getattr(each, "faults", ()) for each in (old, new)
        ):
            for difference in found["differences"]:
                if difference["aspect"] == "rows":
                    difference["cure"] = "it loses its order before and after"
        return comparison_of(found, "diffusers", names, version.script, before / name)

    ordinary = version.run._replace(fields={**version.run.fields, "run": Run(), "reference": None})
    olds, news = (runner.outcomes(each / name, version.script, [ordinary, version.run]) for each in (before, after))
    old, new = next(olds), next(news)
    comparisons, notes = {"run": comparison(old, new)}, []
    if comparisons["run"].holds:
        resumed = next(news)
        if isinstance(resumed, Stop) or "other_weights" in resumed.faults:
            stock = next(olds)
            if isinstance(stock, Stop) and isinstance(resumed, Stop):
                notes.append(f"resume: it fails before and after the fixes ({resumed.text})")
            elif isinstance(stock, Stop) and not stock.is_crash:
                faults = "; ".join(fault.text for fault in resumed.faults.values())
                notes.append(f"resume: the stock script does not start, and the fixes leave this: {faults}")
            else:
                comparisons["resume"] = comparison(stock, resumed)
        else:
            notes.append("resume: it gives the weights of a run that never stopped")
    olds.close()
    news.close()
    failures = [f"{kind}: {each.text}" for kind, each in comparisons.items() if not each.holds]
    return Result(
        failures, ["ran", *(f"{kind}: {each.text}" for kind, each in comparisons.items() if each.holds), *notes]
    )
