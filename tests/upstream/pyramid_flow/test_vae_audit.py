"""`audit` of the VAE's trainer: it finds each planted fault, passes the patched tree, and names the cures of the stock one."""

import json
import shutil
from contextlib import closing

import pytest
import torch

from diffmend_plugins.audit.pyramid_vae.auditor import Setting, Trainer, start_server
from diffmend_plugins.audit.pyramid_vae.jobs import JOBS
from diffmend_plugins.audit.pyramid_vae.own_run import own_job
from tests.engine.project import diffmend
from tests.upstream.pyramid_flow.test_edits import edit
from tests.upstream.pyramid_flow.vae_workspace import VAE_ENTRY

pytestmark = pytest.mark.target("pyramid-flow")
LOOP, UTILS = "trainer_misc/vae_ddp_trainer.py", "trainer_misc/utils.py"
thorough = pytest.mark.thorough


@pytest.fixture(scope="module")
def setting(tmp_path_factory):
    scratch = tmp_path_factory.mktemp("audit")
    with closing(start_server(scratch, on_device=True)) as server:
        yield Setting(server, scratch, limit=300, on_device=True)
    shutil.rmtree(scratch)


def audit(tree, *words):
    ran = diffmend("audit", "--target", "pyramid-flow", "--checkout", tree, "--pretend-gpu", "--json", *words)
    (script,) = json.loads(ran.out)["scripts"]
    return script


@pytest.mark.parametrize(
    ("scenario", "file", "old", "new", "field"),
    [
        ("ranks", VAE_ENTRY, "rank=global_rank,", "rank=0,", "doubled"),
        ("plain", VAE_ENTRY, "start_steps=epoch *", "start_steps=0 *", "wrong_rate"),
        ("plain", UTILS, "'model': model_without_ddp.", "'model': model_without_ddp.loss.", "lost"),
        ("frozen", VAE_ENTRY, "freeze_encoder=args.freeze_encoder", "freeze_encoder=False", "stuck"),
        ("resume", VAE_ENTRY, "random.setstate(", "print(", "other_weights"),
        pytest.param("res+fp16", VAE_ENTRY, "scaler.load_state_dict(", "print(", "other_weights", marks=thorough),
        pytest.param("seed", VAE_ENTRY, " random.seed(seed)", " pass", "other_weights", marks=thorough),
        pytest.param(
            "clip", LOOP, "_disc, clip_grad=clip_grad", "_disc, clip_grad=None", "wrong_norm", marks=thorough
        ),
        pytest.param("gan+late", LOOP, "], args.global_step,", "], args.global_step + 1,", "stuck", marks=thorough),
        pytest.param("stage2", VAE_ENTRY, "model.load_checkpoint(", "print(", "changed_at_start", marks=thorough),
    ],
)
def test_a_planted_fault_is_found(setting, trees, tmp_path, scenario, file, old, new, field):
    copy = shutil.copytree(trees.patched, tmp_path / "copy", ignore=shutil.ignore_patterns("assets", "__pycache__"))
    edit(copy / file, old, new)
    cell = Trainer(setting, copy / VAE_ENTRY, copy).examine(JOBS[scenario]).cell
    assert list(cell["faults"])[:1] == [field], cell["text"]


@pytest.mark.parametrize(
    ("flags", "frames"),
    [
        ("--max_frames 5", "5"),
        ("--max_frames 24", "10"),
        ("--max_frames 121", "9"),
        ("--use_context_parallel --context_size 8 --max_frames 257", "17"),
        ("--use_context_parallel --context_size 4 --max_frames 17", "18"),
        ("--use_context_parallel --context_size 4 --max_frames 33", "17"),
    ],
)
def test_a_shortened_clip_fits_just_where_the_users_does(setting, trees, flags, frames):
    defaults = Trainer(setting, trees.patched / VAE_ENTRY, trees.patched).defaults
    job, _ = own_job({"flags": flags.split(), "ranks": 8}, defaults)
    assert job.flags[job.flags.index("--max_frames") + 1] == frames


def test_a_command_of_ones_own_is_compared(trees):
    flags = "--max_frames 17 --disc_start 250000 --opt_betas 0.9 0.95 --warmup_epochs 0 --output_dir /nowhere"
    script = audit(trees.stock, "--compare", "--", "torchrun", "--nproc_per_node", "8", VAE_ENTRY, *flags.split())
    assert list(script["stock"]["yours"]["faults"]) == ["ignored_flags"]
    assert "vae-betas" in script["stock"]["yours"]["cures"]
    assert (script["patched"]["yours"]["state"], script["comparisons"]["yours"]["state"]) == ("ok", "explained")


@thorough
@pytest.mark.skipif(torch.__version__ < "2.3", reason="one scenario needs float16 on a CPU")
def test_each_fault_of_the_stock_tree_has_a_cure_and_the_fixes_do_no_harm(trees):
    script = audit(trees.stock, "--compare")
    assert {name: cell["text"] for name, cell in script["patched"].items() if cell["state"] != "ok"} == {}
    assert [name for name, cell in script["stock"].items() if cell["state"] != "ok" and not cell["cures"]] == []
    sound = {name for name, cell in script["stock"].items() if cell["state"] == "ok"}
    assert sound == {"ranks", "mixed", "context", "frozen", "clip", "seed"}
    assert {
        name: each["text"] for name, each in script["comparisons"].items() if name in sound and each["state"] != "same"
    } == {}
    assert [name for name, each in script["comparisons"].items() if each["state"] not in ("same", "explained")] == []


@thorough
def test_each_flag_acts_or_is_said_to_be_ignored(trees):
    assert audit(trees.patched, "--scenario", "flags")["cells"]["flags"]["text"] == "ok"
