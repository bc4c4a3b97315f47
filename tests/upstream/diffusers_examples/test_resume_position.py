"""A resumed run trains on the rows that an unbroken one would, whoever wrote its checkpoint."""

import io
import shutil
import subprocess
import sys
import tarfile

import pytest
import torch

from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.scenarios import Scenario
from diffmend_plugins.audit.tasks.dreambooth import TASK
from tests.engine.project import ROOT, diffmend
from tests.upstream.diffusers_examples import resume_forked
from tests.upstream.diffusers_examples.test_dreambooth_patched import path
from tests.upstream.matrix import thorough

pytestmark = pytest.mark.target("diffusers", one_pin=True)
RELEASED = "aec91c1"
# One script for each kind of sampler: torch's, buckets with a generator, and buckets that are shuffled in place.
PLAIN, SEEDED_BUCKETS, LISTED_BUCKETS = "lora_lumina2", "lora_flux2", "lora_z_image"
NOTICE = "lacks its epoch's order"


class Job:
    """Three epochs, in each of which every rank has seven batches in four steps."""

    def __init__(self, auditor, folder, name, ranks=1, seeded=True, batch=1, more=()):
        self.auditor, self.folder, self.name, self.ranks, self.more = auditor, folder, name, ranks, more
        self.scenario = Scenario("rows", "", TASK, batch=batch, images=7 * ranks * batch, ranks=ranks, seeded=seeded)
        self.output = folder / "output"

    def run(self, tree, *more, ambient=0, rank_without_file=None):
        subject = self.auditor.subject(tree / path(self.name))
        with self.auditor.prepared(subject, self.scenario, 3) as (_, flags, _):
            flags += ["--output_dir", self.output, "--gradient_accumulation_steps", 2, "--checkpointing_steps", 1]
            flags += ["--learning_rate", 0.01, *self.more, *more]
            arguments = (str(subject.script), flags, self.folder.parent, ambient, rank_without_file)
            ranks = self.ranks if self.ranks > 1 else 0
            return self.auditor.server.run(resume_forked.trained_rows, *arguments, folder=self.folder, ranks=ranks)

    def resume(self, tree, step, ambient=1, **options):
        return self.run(tree, "--resume_from_checkpoint", f"checkpoint-{step}", ambient=ambient, **options)


def batches_before(step):
    return step // 4 * 7 + step % 4 * 2


def assert_same_rows(resumed, unbroken, step):
    """And that those are every row once in each epoch."""
    assert [rank.batches for rank in resumed] == [rank.batches[batches_before(step) :] for rank in unbroken]
    for start in (0, 7, 14):
        rows = []
        for rank in unbroken:
            rows += [row for batch in rank.batches[start : start + 7] for row in batch]
        assert len(set(rows)) == len(rows) == 7 * len(unbroken) * len(unbroken[0].batches[0])


def assert_same_weights(resumed, unbroken, step):
    assert_same_rows(resumed, unbroken, step)
    assert resumed[0].weights == unbroken[0].weights[step:]


@pytest.fixture
def job(auditor, tmp_path):
    return lambda *args, **options: Job(auditor, tmp_path, *args, **options)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """The released commit."""
    archive = subprocess.run(["git", "-C", ROOT, "archive", RELEASED], capture_output=True)
    if archive.returncode:
        pytest.skip(f"this clone lacks the commit {RELEASED}")
    program = tmp_path_factory.mktemp("program")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(program, filter="data")
    return program


@pytest.fixture(scope="module")
def released(program, trees_of, tmp_path_factory):
    """The three scripts, as the released commit patches them."""
    tree = tmp_path_factory.mktemp("tree")
    (tree / path(PLAIN)).parent.mkdir(parents=True)
    for name in (PLAIN, SEEDED_BUCKETS, LISTED_BUCKETS):
        shutil.copyfile(trees_of("diffusers", "v0.40.0").stock / path(name), tree / path(name))
    subprocess.run([sys.executable, program / "apply.py", "--target", "diffusers", "--checkout", tree], check=True)
    return tree


@pytest.mark.parametrize(
    ("name", "ranks", "batch", "steps"),
    [
        (PLAIN, 2, 1, [7]),
        *thorough(
            (PLAIN, 1, 1, [1, 4, 7]),
            (PLAIN, 3, 1, [1, 4, 6]),
            (SEEDED_BUCKETS, 1, 2, [4, 7]),
            (SEEDED_BUCKETS, 2, 1, [4, 7]),
            (LISTED_BUCKETS, 1, 2, [1, 4, 7]),
            (LISTED_BUCKETS, 2, 2, [4, 7]),
        ),
    ],
)
def test_a_run_without_a_seed_is_resumed(trees, job, name, ranks, batch, steps):
    job = job(name, ranks, seeded=False, batch=batch)
    unbroken = job.run(trees.patched)
    for ambient, step in enumerate(steps, 1):
        resumed = job.resume(trees.patched, step, ambient)
        assert_same_rows(resumed, unbroken, step)
        assert ranks > 1 or resumed[0].weights == unbroken[0].weights[step:]  # other ranks draw new noise
        assert all(rank.loads[0] <= 4 for rank in resumed), "it loads the batches that it skips"
        assert NOTICE not in str(resumed[0].printed)


@pytest.mark.thorough
def test_a_frozen_order_and_its_cache_are_resumed_without_a_seed(trees, job):
    job = job(LISTED_BUCKETS, seeded=False, batch=2, more=["--cache_latents"])
    unbroken = job.run(trees.patched)
    assert_same_weights(job.resume(trees.patched, 6), unbroken, 6)


@pytest.mark.parametrize(
    "script", thorough("examples/flux-control/train_control_flux.py", "examples/controlnet/train_controlnet_sdxl.py")
)
def test_a_data_set_that_is_shuffled_at_start_up_is_resumed_without_a_seed(trees, auditor, tmp_path, script):
    subject = auditor.subject(trees.patched / script)
    with auditor.prepared(subject, scenarios_of(script)["ranks"]._replace(images=8, ranks=1), 1) as (_, flags, _):

        def batches(ambient, *more):
            arguments = (str(subject.script), [*flags, "--checkpointing_steps=3", *more], tmp_path.parent, ambient)
            return auditor.server.run(resume_forked.trained_rows, *arguments, folder=tmp_path)[0].batches

        assert batches(0)[3:] == batches(1, "--resume_from_checkpoint=checkpoint-3")


@pytest.mark.thorough
def test_every_rank_goes_by_the_file_of_the_first(trees, job):
    job = job(PLAIN, 2, seeded=False)
    unbroken = job.run(trees.patched)
    elsewhere = job.output / "other-node/checkpoint-6"
    shutil.copytree(job.output / "checkpoint-6", elsewhere, ignore=shutil.ignore_patterns("data_position.pt"))
    assert_same_rows(job.resume(trees.patched, 6, rank_without_file=1), unbroken, 6)


@pytest.mark.thorough
def test_saved_buckets_are_not_used_for_other_images(trees, job):
    """Seven batches of three images, and then seven of two."""
    job(LISTED_BUCKETS, batch=3).run(trees.patched)
    (resumed,) = job(LISTED_BUCKETS, batch=2).resume(trees.patched, 6)
    assert [len(batch) for batch in resumed.batches] == [2] * (21 - batches_before(6))


@pytest.mark.parametrize(
    ("name", "ranks", "step"),
    [(PLAIN, 1, 7), *thorough((PLAIN, 2, 6), (PLAIN, 2, 4), (SEEDED_BUCKETS, 2, 7), (LISTED_BUCKETS, 1, 7))],
)
def test_a_checkpoint_of_format_1_resumes_at_its_place(trees, released, job, name, ranks, step):
    job = job(name, ranks)
    unbroken = job.run(released)
    assert torch.load(job.output / f"checkpoint-{step}/data_position.pt")["run"]["format"] == 1
    assert_same_weights(job.resume(trees.patched, step), unbroken, step)


@pytest.mark.parametrize(
    ("name", "ranks", "step"),
    [(PLAIN, 1, 3), *thorough((PLAIN, 2, 6), (PLAIN, 1, 4), (SEEDED_BUCKETS, 2, 7), (LISTED_BUCKETS, 1, 7))],
)
def test_a_seed_gives_the_order_of_a_stock_checkpoint_again(trees, job, name, ranks, step):
    job = job(name, ranks)
    unbroken = job.run(trees.stock)
    resumed = job.resume(trees.patched, step)
    assert_same_rows(resumed, unbroken, step)
    assert ranks > 1 or resumed[0].weights == unbroken[0].weights[step:]


@pytest.mark.parametrize(("name", "ranks", "seeded"), thorough((PLAIN, 1, True), (LISTED_BUCKETS, 2, False)))
def test_a_lost_order_costs_one_epoch_and_is_told(trees, job, name, ranks, seeded):
    job = job(name, ranks, seeded)
    job.run(trees.stock)
    resumed = job.resume(trees.patched, 6)
    assert NOTICE in str(resumed[0].printed)
    assert [len(rank.batches) for rank in resumed] == [21 - batches_before(6)] * ranks
    assert len({batch[0] for rank in resumed for batch in rank.batches[-7:]}) == 7 * ranks


@pytest.mark.thorough
def test_ones_own_copy_of_the_released_patch_file_still_resumes(trees, program, job, tmp_path):
    mine, tree = tmp_path / "mine/diffusers/examples", tmp_path / "tree"
    ignored = shutil.ignore_patterns("*.patch")
    shutil.copytree(program / "patches/diffusers/examples", mine, ignore=ignored)
    shutil.copy(program / "patches/diffusers/examples/resume-position.patch", mine)
    (tree / path(PLAIN)).parent.mkdir(parents=True)
    shutil.copyfile(trees.stock / path(PLAIN), tree / path(PLAIN))
    assert diffmend("--target", "diffusers", "--checkout", tree, "--patches", tmp_path / "mine").status == 0
    assert "DataPosition(" in (tree / path(PLAIN)).read_text()
    job = job(PLAIN)
    unbroken = job.run(tree)
    assert_same_weights(job.resume(tree, 6), unbroken, 6)


@pytest.mark.thorough
def test_ranks_without_a_seed_keep_their_own_noise(trees, job):
    job = job(PLAIN, 2, seeded=False)
    job.run(trees.patched)
    first, second = job.resume(trees.patched, 6)
    assert set(first.random_states).isdisjoint(second.random_states)


@pytest.mark.thorough
def test_a_clone_of_the_released_fix_counts_as_patched(released, tmp_path):
    clone = shutil.copytree(released, tmp_path / "clone", ignore=shutil.ignore_patterns(".diffmend"))
    ran = diffmend("status", "--target", "diffusers", "--checkout", clone, "--only", "resume-position")
    assert (ran.status, "an earlier version of this fix is in" in ran.out) == (0, True), ran.out


@pytest.mark.thorough
def test_a_checkout_with_the_released_fix_is_upgraded(trees, released, tmp_path):
    checkout = shutil.copytree(released, tmp_path / "checkout")
    assert diffmend("--target", "diffusers", "--checkout", checkout).status == 0
    for name in (PLAIN, SEEDED_BUCKETS, LISTED_BUCKETS):
        assert (checkout / path(name)).read_text() == (trees.patched / path(name)).read_text()
