"""The proofs that what one release of transformers and peft saves, another loads and resumes."""

import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from diffmend_plugins.audit import forked as audit_forked
from diffmend_plugins.audit.discovery import family_of, scenarios_of
from diffmend_plugins.audit.scenarios import ENCODER
from diffmend_plugins.tracer.run_log import Run
from tests.upstream.diffusers_examples import names_forked, runs_forked
from tests.upstream.diffusers_examples.asserts import fails
from tests.upstream.diffusers_examples.releases import RELEASES, other_libraries

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.fixture
def servers(auditor, auditor_for, trees):
    """With the libraries of the tests, and with the newest."""
    if not other_libraries("newest"):
        pytest.skip("needs the second set of libraries that ci/environment installs")
    return auditor.server, auditor_for(trees.stock, *other_libraries("newest")).server


@pytest.fixture
def train(auditor, tree, script, tmp_path):
    """Makes two steps, with a checkpoint after the first. Returns the output folder."""

    def run(server, name, *switches):
        job = scenarios_of(script)["resume"]._replace(run=Run(), images=2, epochs=1, accumulation=1, stop=1)
        with auditor.prepared(auditor.subject(tree / script), job, epochs=1) as (_, flags, _):
            flags = [*flags, *switches, "--output_dir", tmp_path / name / "out"]
            server.run(audit_forked.train, str(tree / script), flags, tmp_path.parent, folder=tmp_path)
        return tmp_path / name / "out"

    return run


def left_out(server, auditor, script, output):
    arguments = family_of(script), auditor.model_folder(script), output
    return server.run(names_forked.left_out_by_pipeline, *arguments, folder=output)[0]


def assert_resumed_by_the_other(servers, train, folder, *switches):
    def saved(output):
        return servers[0].run(names_forked.lengths_in, output, folder=folder)[0]

    for number, (first, second) in enumerate([servers, reversed(servers)]):
        whole = train(first, f"whole{number}", *switches)
        shutil.copytree(whole / "checkpoint-1", folder / f"resumed{number}/out/checkpoint-1")
        resumed = train(second, f"resumed{number}", *switches, "--resume_from_checkpoint=latest")
        assert saved(resumed) == pytest.approx(saved(whole), rel=1e-3)


@pytest.mark.scripts("dreambooth_lora")
@pytest.mark.with_patches("resume-position", "resume-adapter", "encoder-prompts", "clip-trained", "lora-metadata")
@fails("the names differ", behind=["encoder-prompts"], leaves=["lora-metadata"])
def test_a_text_encoder_keeps_its_names(servers, train, auditor, script, tmp_path):
    """Both sets of libraries save the same names. Each loads the other's LoRA whole, and resumes its checkpoint."""

    def saved(output):
        return servers[0].run(names_forked.lengths_in, output, folder=tmp_path)[0]

    more = ["--output_kohya_format"] if script.endswith("dreambooth_lora_sdxl.py") else []
    outputs = [train(server, f"whole{number}", ENCODER, *more) for number, server in enumerate(servers)]
    for folder in ("", "checkpoint-1"):
        assert saved(outputs[0] / folder).keys() == saved(outputs[1] / folder).keys(), "the names differ"
    for number, (output, other) in enumerate(zip(outputs, reversed(servers))):
        assert left_out(other, auditor, script, output) == []
        shutil.copytree(output / "checkpoint-1", tmp_path / f"resumed{number}/out/checkpoint-1")
        resumed = train(other, f"resumed{number}", ENCODER, *more, "--resume_from_checkpoint=latest")
        assert saved(resumed) == pytest.approx(saved(output), rel=1e-3)


@pytest.mark.scripts("lora_flux")
@fails("`LoraConfig` class could not be instantiated", "TypeError")
def test_a_lora_loads_with_an_older_peft(servers, train, auditor, script, tmp_path):
    """The pipeline of the tests' peft holds every weight that the newest has saved, also in a checkpoint."""
    usual, newest = servers
    output = train(newest, "newest")
    assert left_out(usual, auditor, script, output) == []
    assert left_out(usual, auditor, script, output / "checkpoint-1") == []


@pytest.mark.scripts("textual_inversion")
@fails("Missing key", "RuntimeError")
def test_inversion_is_resumed_with_another_transformers(servers, train, tmp_path):
    """Each set of libraries resumes the other's checkpoint, and ends on the embedding of a run that never stopped."""
    assert_resumed_by_the_other(servers, train, tmp_path)


class TestOncePatched:
    @pytest.fixture
    def tree(self, trees):
        return trees.patched

    @pytest.fixture
    def biased_base(self, auditor, tree, script, tmp_path):
        """The tiny model with a bias on CLIP's keys. One that starts at zero would hold nothing but rounding noise."""
        base = shutil.copytree(auditor.subject(tree / script).model, tmp_path / "base")
        file = base / "text_encoder" / "model.safetensors"
        weights = {name: weight.clone() for name, weight in load_file(file).items()}
        for name in weights:
            if name.endswith("k_proj.bias"):
                weights[name] = torch.full_like(weights[name], 0.001)
        save_file(weights, file, metadata={"format": "pt"})
        return base

    @pytest.mark.parametrize("script", [f"examples/dreambooth/train_dreambooth_lora{end}.py" for end in ("", "_flux")])
    def test_an_older_diffusers_loads_the_lora(self, train, auditor, auditor_for, trees_of, script):
        older = auditor_for(trees_of("diffusers", RELEASES["v0.39.0"]).stock)
        assert left_out(older.server, auditor, script, train(auditor.server, "patched", ENCODER)) == []

    @pytest.mark.thorough
    @pytest.mark.parametrize("script", [f"examples/dreambooth/train_dreambooth{end}.py" for end in ("", "_flux")])
    def test_a_whole_text_encoder_is_resumed_with_another_transformers(self, servers, train, biased_base, tmp_path):
        # The bias of attention's keys has no gradient but rounding noise, which Adam's usual epsilon blows up.
        flags = (ENCODER, "--adam_epsilon=0.0001", f"--pretrained_model_name_or_path={biased_base}")
        assert_resumed_by_the_other(servers, train, tmp_path, *flags)


@pytest.mark.scripts("sd15_advanced")
@fails("_orig_mod")
def test_a_compiled_model_is_saved_under_its_own_names(forked, script, tmp_path):
    """A compiled run saves the keys of a run that is not compiled, and ends with the same weights once resumed."""

    def saved(function, name, *flags):
        common = ("--train_text_encoder", "--max_train_steps=2", "--checkpointing_steps=9", "--seed=0")
        return forked(
            function, scenarios_of(script)["plain"], *common, *flags, "--output_dir", tmp_path / name / "out"
        )

    plain, compiled = saved(runs_forked.saved, "plain"), saved(runs_forked.saved_when_compiled, "compiled")
    assert compiled.keys() == plain.keys(), min(compiled.keys() - plain.keys())
    saved(runs_forked.saved_when_compiled, "resumed", "--checkpointing_steps=1")
    resumed = saved(runs_forked.saved_when_compiled, "resumed", "--resume_from_checkpoint=checkpoint-1")
    assert all(resumed[name].equal(compiled[name]) for name in compiled)
