"""The patches on code that is not the pin's: public forks, and copies that were reformatted or mended by hand."""

import ast
import re
import shutil
import subprocess
import sys

import pytest

from diffmend.patchfile import Pin
from tests.engine.project import contents, diffmend, git
from tests.upstream import sources
from tests.upstream.pyramid_flow import forked
from tests.upstream.pyramid_flow.samples import features, text_of
from tests.upstream.pyramid_flow.workspace import ENTRY, EXTRACTOR, FLAGS, LATENT_EXTRACTOR
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
PIPELINE, TRAINER = "pyramid_dit/pyramid_dit_for_video_gen_pipeline.py", "trainer_misc/fsdp_trainer.py"
FILES = (ENTRY, EXTRACTOR, PIPELINE, TRAINER, LATENT_EXTRACTOR, "trainer_misc/utils.py")
FILES += (
    "dataset/dataset_cls.py",
    "dataset/dataloaders.py",
    "dataset/bucket_loader.py",
    "trainer_misc/communicate.py",
)
FILES += tuple(f"pyramid_dit/{name}_modules/modeling_pyramid_{name}.py" for name in ("flux", "mmdit"))
TEXT_FEATURES = ("--only", "text-features")
FORKS = {
    "sakshamsingh1": ("cd5ba708d1445032c04cdb8bb5bb891f7fc36ba8", "199fc62b708c714d8cc5886b7e0c834d1a397c12"),
    "DogyunPark": ("5d3c2bd77b3e28de6812826e2ed9f10efcd769c0", "161ea84c4a21339de1b2c746b51c4d58af7d8b52"),
}


def run(folder, *arguments):
    return diffmend(*arguments, "--target", "pyramid-flow", "--checkout", folder)


@pytest.fixture
def copy(trees, tmp_path):
    """The pin without its git folder, inside another repository."""
    git(tmp_path, "init")
    return shutil.copytree(
        trees.stock, tmp_path / "copy", ignore=shutil.ignore_patterns(".git", "assets", "__pycache__")
    )


@pytest.fixture
def fork(request, tmp_path):
    pin = Pin("pyramid-flow", request.param, f"https://github.com/{request.param}/Pyramid-Flow", *FORKS[request.param])
    return sources.stock_at(pin, tmp_path / "fork", request.config)


@pytest.mark.parametrize(
    ("fork", "renamed", "conflicts"),
    [
        # Its extractors stop after --num_items rows, and the fix would report all others as missing.
        # Its data set has more asserts, and bad-rows would count the rows that they refuse.
        # It picks the frames of a clip in its own way.
        ("sakshamsingh1", "train/train_pyramid_flow_orig.py", "unwritten-rows bad-rows frame-rate"),
        # It builds its whole pyramid in the branch that the fix would let latents go past, and decodes in new places.
        ("DogyunPark", "train/train_pyramid_flow_ours_stage2.py", "latents-past-vae decode-latent"),
    ],
    indirect=["fork"],
)
def test_a_public_fork_is_patched_and_drops_rows_to_the_null(fork, renamed, conflicts, server):
    ran = run(fork)
    assert set(re.findall(r"conflict: ([\w-]+):", ran.err)) == set(conflicts.split()), ran.err
    assert f"--file {fork / renamed} --as {ENTRY}" in ran.err
    assert diffmend("--target", "pyramid-flow", "--file", fork / renamed, *TEXT_FEATURES).status == 0
    assert "--null_text_fea" in (fork / renamed).read_text()

    *rows, null = (features(seed) for seed in range(5))
    ((result, _),) = server.run(forked.bare_dropout, text_of(rows), [False, True, False, False], null, folder=fork)
    assert differing(result, text_of([rows[0], null, *rows[2:]])) == []

    assert (
        run(fork, "revert").status
        == diffmend("revert", "--target", "pyramid-flow", "--file", fork / renamed).status
        == 0
    )
    assert git(fork, "diff") == ""


@pytest.mark.parametrize("fork", ["sakshamsingh1"], indirect=True)
def test_a_public_forks_own_scripts_make_and_load_the_null(fork, server, workspace_for, tmp_path):
    """The other fork cannot take a step without a VAE."""
    assert run(fork, "--skip", "unwritten-rows,frame-rate,bad-rows,bad-share").status == 0
    workspace = workspace_for(fork, "pyramid_flux")
    flags = [*workspace.common_flags, *FLAGS.split(), "--output_dir", tmp_path, "--load_vae_latent", "--cfg_rate", 1]
    (text,) = server.run(forked.first_text, ENTRY, flags, folder=fork, ranks=1)
    assert differing(text, text_of([{key: value[0] for key, value in workspace.encode("").items()}] * 4)) == []


def test_a_tree_with_text_features_alone_upgrades_to_the_same_bytes(trees, copy):
    assert run(copy, *TEXT_FEATURES).status == 0
    ran = run(copy)
    assert (ran.status, ran.err) == (0, "")  # no script of upstream's own is taken for a copy
    assert [(copy / path).read_bytes() for path in FILES] == [(trees.patched / path).read_bytes() for path in FILES]


def formatted(*command):
    def change(text):
        return subprocess.run(
            [sys.executable, "-m", *command, "-"], input=text, text=True, check=True, capture_output=True
        ).stdout

    return change


def renamed_locals(text):
    tree = ast.parse(text)
    names = {
        "samples",
        "text",
        "rand_idx",
        "idx",
        "runner",
        "args",
        "parser",
        "sample",
        "data_loader",
        "self",
        "accelerator",
    }
    for node in ast.walk(tree):
        field = "id" if isinstance(node, ast.Name) else "arg" if isinstance(node, ast.arg) else None
        if field and getattr(node, field) in names:
            setattr(node, field, f"my_{getattr(node, field)}")
    return ast.unparse(tree)


RESPELLINGS = {
    "black": formatted("black", "--quiet", "--line-length=60"),
    "tabs": formatted("ruff", "format", "--isolated", "--config", "format.indent-style='tab'"),
    "two-spaces": formatted("ruff", "format", "--isolated", "--config", "indent-width=2"),
    "single-quotes": formatted("ruff", "format", "--isolated", "--config", "format.quote-style='single'"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "renamed-locals": renamed_locals,
}


@pytest.mark.parametrize("name", RESPELLINGS)
def test_a_respelt_copy_gets_the_same_program(trees, copy, name):
    respell = RESPELLINGS[name]
    for path in FILES:
        (copy / path).write_bytes(respell((copy / path).read_text()).encode())
        (copy / path).chmod(0o750)
    before = contents(copy)

    assert run(copy).status == 0

    def program(data):
        tree = ast.parse(data)
        for node in ast.walk(tree):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                node.value = " ".join(node.value.split())  # formatters indent docstrings anew
        return re.sub(r"\bmy_", "", ast.unparse(tree))

    after = contents(copy, record=False)
    for path in FILES:
        assert program(after[path][0]) == program((trees.patched / path).read_bytes())
        assert after[path][1] == before[path][1]
        kept = set(after[path][0].splitlines(keepends=True))
        gone = sum(line not in kept for line in before[path][0].splitlines(keepends=True))
        assert gone <= (35 if path == PIPELINE else 15)  # own-positions takes two blocks out
    if name == "renamed-locals":
        names = ["ruff", "check", "--isolated", "--select=F821", "--config", "builtins=['has_apex']", *FILES]
        assert subprocess.run([sys.executable, "-m", *names], cwd=copy, env={"RUFF_NO_CACHE": "true"}).returncode == 0
    assert run(copy, "revert").status == 0
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("path", "old", "new", "patch"),
    [
        (TRAINER, "samples['text']", "make_text(samples)", "assemble-text"),
        (TRAINER, "samples['text']", "samples['text'] if 'text' in samples else mine(samples)", "assemble-text"),
        (
            TRAINER,
            "next(data_loader)",
            "next(data_loader)\n                samples['text'] = mine(samples)",
            "assemble-text",
        ),
        (
            TRAINER,
            "samples['text']",
            "samples.get('text') or {'prompt_embeds': samples['prompt_embed']}",
            "assemble-text",
        ),
        (PIPELINE, "self.cfg_rate = 0.1", "self.cfg_rate = 0.1\n        self.null_text_embeds = mine()", "null-rows"),
        (PIPELINE, "self.null_text_embeds['prompt_embed'].to(device)", "0", "null-rows"),
        (PIPELINE, "self.null_text_embeds['prompt_attention_mask'].to(device)", "1", "null-rows"),
        (PIPELINE, "len(text['prompt_embeds'])", "4 * hasattr(self, 'null_text_embeds')", "null-rows"),
        (PIPELINE, "<= self.cfg_rate", "<= 0.2", "zero-rate"),
        (ENTRY, "weight_dtype = torch.float32", "runner.null_text_embeds = mine(); weight_dtype = None", "load-null"),
        (ENTRY, "weight_dtype = torch.float32", "runner.cfg_rate = 0; weight_dtype = None", "load-null"),
        (ENTRY, "'--corrupt_ratio'", "'--cfg_rate'", "load-null"),
        (EXTRACTOR, "task_queue = []", "torch.save(model([''], device), 'null.pt')", "extract-null"),
    ],
)
def test_a_fault_mended_in_another_way_is_not_patched_on_top(copy, path, old, new, patch):
    text = (copy / path).read_text()
    assert old in text
    (copy / path).write_text(text.replace(old, new, 1))
    before = contents(copy)

    run(copy, *TEXT_FEATURES).refused(1, f"conflict: {patch}: {path}:")

    after = contents(copy, record=False)
    untouched = [TRAINER] if patch == "assemble-text" else [ENTRY, EXTRACTOR]
    assert [after[name] for name in untouched] == [before[name] for name in untouched]
    assert (b"null_shape" in after[PIPELINE][0]) == (patch == "assemble-text")


def test_a_fork_without_mmdit_and_a_lone_copy_of_the_pipeline_have_no_conflict(copy, tmp_path):
    alone = shutil.copy(copy / PIPELINE, tmp_path / "mine.py")
    shutil.rmtree(copy / "pyramid_dit/mmdit_modules")
    assert run(copy).status == diffmend("--target", "pyramid-flow", "--file", alone).status == 0
    assert "pads_sequences" in alone.read_text() == (copy / PIPELINE).read_text()


def test_a_forks_own_rate_stands(copy, trees, workspace_for):
    (copy / PIPELINE).write_text((copy / PIPELINE).read_text().replace("cfg_rate = 0.1", "cfg_rate = 1.0"))
    assert run(copy).status == 0
    _, (picked,) = workspace_for(trees.patched, "pyramid_flux").train("--iters_per_epoch", 2, tree=copy)
    assert picked == [[True] * 4] * 2


def test_a_dataset_that_goes_through_its_rows_many_times(copy, patched_clips):
    path = copy / "dataset/dataset_cls.py"
    text = path.read_text().replace("return len(self.video_annos)", "return 100 * len(self.video_annos)")
    path.write_text(text.replace("self.video_annos[index]", "self.video_annos[index % len(self.video_annos)]"))
    assert run(copy).status == 0
    patched_clips.latent(3).unlink()
    (seen,) = patched_clips.run("--max_bad_share", 0.05, "--batch_size", 40, tree=copy)
    assert (len(seen.logged), seen.output.count("WARNING: skipping")) == (4, 1)
