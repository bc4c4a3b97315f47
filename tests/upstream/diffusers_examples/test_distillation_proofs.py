"""The proofs for consistency distillation. Four of its five scripts read real webdataset shards."""

import pytest

from diffmend_plugins.audit.discovery import scenarios_of
from tests.upstream.diffusers_examples import others_forked
from tests.upstream.diffusers_examples.asserts import assert_each_import_is_used, assert_no, fails

pytestmark = pytest.mark.target("diffusers", one_pin=True)


@pytest.mark.scripts("distill_sd_wds")
@fails("KeyError: 'fname'")
def test_each_shard_is_read(cell):
    """Each image of both shards is trained on, with its own caption."""
    assert_no(cell("plain"), "unused", "mispaired")


@pytest.mark.scripts("distill_sd_wds")
@fails("ZeroDivisionError")
def test_the_main_process_reads_the_shards(cell):
    """Without workers, each image meets its caption."""
    assert_no(cell("plain"), "unused", "mispaired")


@pytest.mark.scripts("distill_sd_wds")
@fails("unsupported operand", "TypeError")
def test_the_length_of_an_epoch_is_asked_for(auditor, tree, script, tmp_path):
    """The error names --max_train_samples."""
    subject = auditor.subject(tree / script)
    with auditor.prepared(subject, scenarios_of(script)["plain"]) as (_, flags, _):
        place = flags.index("--max_train_samples")
        del flags[place : place + 2]
        reason = auditor.server.run(
            others_forked.refusal, str(subject.script), flags, tmp_path.parent, folder=tmp_path
        )
    assert "--max_train_samples" in reason[0]


@pytest.mark.scripts("distill_sd_wds")
@fails("does not give the middle square")
def test_the_flags_reach_the_shards(cell, forked, script):
    """The middle square is trained on, half of the captions are dropped, and a picture is flipped on request."""
    assert "middle square" not in (text := cell("centre")["text"]), text
    assert_no(cell("dropout"), "wrong_dropout", "mispaired")
    plain = scenarios_of(script)["plain"]
    assert forked(others_forked.flips, plain, "--random_flip") > 0
    assert forked(others_forked.flips, plain) == 0


@pytest.mark.scripts("distill_sdxl_wds")
@fails(r"the model is told \[1024, 1536")
def test_the_height_comes_first(cell):
    """For a tall picture, the UNet is told the height, the width, and where the crop starts."""
    assert_no(cell("crop"), "wrong_crop")


@pytest.mark.scripts("distill_sd_wds")
@fails("the run makes 6 steps")
def test_a_run_on_shards_has_its_steps(forked, script):
    """With 3 batches an epoch, 2 to a step, a run of 7 steps makes them all, and no more."""
    job = scenarios_of(script)["resume"]
    job = job._replace(run=job.reference)
    steps = forked(others_forked.rates, job, "--max_train_steps", 7)
    assert len(steps) == 7, f"the run makes {len(steps)} steps"
    assert len(forked(others_forked.rates, job, "--max_train_steps", 1)) == 1


@pytest.mark.scripts("distill_lora_sdxl")
@fails("runs at 0.50 of the rate")
def test_the_rate_is_scaled(cell):
    """At a batch of 2, each step has twice the rate."""
    assert_no(cell("scale"), "wrong_rate")


@pytest.mark.scripts("distill_lora_sdxl", "distill_lora_sd_wds")
@fails("its pipeline does not load")
def test_the_distilled_lora_loads_whole(cell, forked, auditor, tree, script):
    """The pipeline loads each trained layer, from the output and from a checkpoint, and validation draws with them."""
    assert_no(cell("lora_rank", switches=("--lora_rank=4",)), "wrong_adapter", "lost")
    assert_no(cell("valid", reference=None), "wrong_pictures")
    job = scenarios_of(script)["lora_rank"]
    arguments = [auditor.model_folder(script)]
    saved, loaded = forked(others_forked.layers_of_a_checkpoint, job, "--checkpointing_steps=1", arguments=arguments)
    assert len(loaded) == saved
    assert_each_import_is_used(tree / script)


@pytest.mark.scripts("distill_lora_sdxl")
@fails(r"it loads at \{1.0\}", behind=["lora-keys"])
def test_a_distilled_checkpoint_has_its_strength(forked, auditor, script):
    """With an alpha of twice the rank, a checkpoint loads, and each validation is fused, at that strength."""
    job, arguments = scenarios_of(script)["lora_rank"], [auditor.model_folder(script)]
    _, loaded = forked(others_forked.layers_of_a_checkpoint, job, "--checkpointing_steps=1", arguments=arguments)
    assert set(loaded) == {2}, f"it loads at {set(loaded)}"
    assert forked(others_forked.fused_strengths, job, "--validation_steps=4") == {2}


@pytest.mark.scripts("distill_lora_sdxl")
@fails("no attribute 'dtype'")
def test_two_ranks_distil_one_lora(cell):
    """Both ranks get the same gradients, from their own images."""
    assert_no(cell("ranks"), "unshared", "doubled", "mispaired")


@pytest.mark.scripts("distill_lora_sdxl")
@fails(r"assert \{0, 32\} == \{0\}")
def test_a_flipped_square_starts_at_the_edge(forked, script):
    """A square picture is not cropped, so SDXL is told 0 whether or not it is flipped."""
    lefts = forked(others_forked.told_lefts, scenarios_of(script)["plain"], "--random_flip")
    assert lefts == {0}
