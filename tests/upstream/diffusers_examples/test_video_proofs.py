"""The proofs of the faults that only the video scripts have."""

import json
from dataclasses import replace

import pytest
from safetensors.torch import load_file

from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.forked import train
from diffmend_plugins.audit.scenarios import BF16
from diffmend_plugins.audit.tasks.clips import VALIDATION
from diffmend_plugins.harness.forkserver import Failure
from diffmend_plugins.tracer.clips import write_clip
from diffmend_plugins.tracer.run_log import Run
from tests.upstream.diffusers_examples import video_forked
from tests.upstream.diffusers_examples.asserts import assert_no, fails
from tests.upstream.diffusers_examples.releases import other_libraries
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("diffusers", one_pin=True)
TWICE = ("--lora_alpha", 8)  # the rank


def job_of(script, *switches):
    return scenarios_of(script)["seed"]._replace(run=Run(switches), reference=None)


@pytest.fixture
def with_clips(auditor, tree, script, tmp_path):
    """Runs a function of `video_forked` on clips of these lengths, at 32 frames a second."""

    def run(function, lengths):
        subject, scenario = auditor.subject(tree / script), scenarios_of(script)["speed"]._replace(images=len(lengths))
        data = replace(scenario.data(tmp_path / f"data{len(lengths)}", subject.options), frames=max(lengths)).write()
        for name, length in zip(data.expected, lengths):
            write_clip(data.instance_folder / f"videos/{name}.mp4", data.frames_of(name)[:length], data.frame_rate)
        flags = [*scenario.flags(data, subject.options), "--output_dir", tmp_path / "out"]
        flags += ["--pretrained_model_name_or_path", subject.model]
        return auditor.server.run(function, str(subject.script), flags, tmp_path.parent, folder=tmp_path)[0]

    return run


@pytest.mark.scripts("cogvideox_lora")
@fails("disagree on the embedding of the caption")
def test_the_token_is_a_word_of_its_own(cell):
    """With or without a space of its own, the model gets what the pipeline makes of "TOK caption"."""
    assert_no(cell("token"), "unlike_inference")
    assert_no(cell("token", switches=("--id_token=TOK ",)), "unlike_inference")


@pytest.mark.scripts("cogvideox_lora", "predict25_lora")
@fails("is trained on at (2.25|0.50) times its speed")
def test_a_clip_keeps_its_speed(cell):
    """Of 32 frames a second, the model gets as many as its videos have."""
    assert_no(cell("speed"), "wrong_speed")


@pytest.mark.scripts("cogvideox_lora")
@fails("its frames lie in a row")
def test_a_short_clip_still_fills_its_sample(with_clips):
    """A clip of 14 frames gives 9, spread over all of it."""
    frames = with_clips(video_forked.first_frames, [14])
    assert frames == [0, 1, 3, 4, 6, 7, 9, 10, 12], f"its frames lie in a row: {frames}"


@pytest.mark.scripts("cogvideox_lora")
@fails(
    "is invalid for input of size",
    behind=["first-frame"],
    leaves=["first-frame"],
    left_out=("AssertionError", "crash"),
)
def test_the_later_model_is_trained_as_its_pipeline_runs_it(cell):
    """Its frames, their positions and the latent that is decoded are the pipeline's."""
    assert_no(cell("later"), "unlike_inference", "wrong_target")


@pytest.mark.scripts("to_video_lora")
@fails("'NoneType' object has no attribute 'shape'", behind=["temporal-patches"])
def test_the_later_model_gets_its_first_frame(cell):
    """The first frame's latent and `ofs` are the pipeline's."""
    assert_no(cell("later"), "unlike_inference")


@pytest.mark.scripts("cogvideox_lora")
@fails("crash|Timeout")
def test_each_rank_gets_clips_of_any_length(cell):
    """On two ranks, each clip of either length meets its caption."""
    assert_no(cell("ranks", flaw="lengths"), "mispaired", "unused", "unshared")


@pytest.mark.scripts("cogvideox_lora", "predict25_lora")
@fails("loads the adapter at 1.33 times its trained strength", behind=["lora-keys"])
def test_the_lora_loads_at_its_strength(cell):
    """At rank 4 and alpha 3, the pipeline predicts what the trained model does."""
    assert_no(cell("alpha"), "wrong_adapter", "lost")


@pytest.mark.scripts("cogvideox_lora")
@fails(r"it loads at \{1.0\}")
def test_a_checkpoint_loads_at_its_strength(forked, auditor, tree, script):
    """With an alpha of twice the rank, each layer is loaded at 2."""
    subject = auditor.subject(tree / script)
    job = job_of(script, "--checkpointing_epochs=1" if "cosmos" in script else "--checkpointing_steps=1")
    arguments = (subject.module, subject.model)
    found = forked(video_forked.strengths_of_a_checkpoint, job, *TWICE, "--num_train_epochs", 2, arguments=arguments)
    assert found == {2}, f"it loads at {found}"


@pytest.mark.scripts("cogvideox_lora")
def test_the_last_validation_has_the_trained_strength(forked, script):
    """The video from the saved file is drawn at 2, as the one before it is."""
    assert forked(video_forked.strengths_in_validation, job_of(script, VALIDATION), *TWICE) == [{2}, {2}]


@pytest.mark.scripts("cogvideox_lora")
@fails("unexpected keyword argument 'fps'", "TypeError", at="save_model_card")
def test_the_card_shows_the_videos(forked, script):
    """The video that the card links is uploaded."""
    card, uploaded = forked(video_forked.card_and_upload, job_of(script, VALIDATION, "--push_to_hub"))
    assert "url: final_video_0.mp4" in card
    assert "final_video_0.mp4" in uploaded


@pytest.mark.scripts("predict25_lora")
@fails("same dtype")
def test_cosmos_trains_in_float32(cell):
    """Each clip meets its caption, with an even weight in the loss."""
    assert_no(cell("plain"), "mispaired", "misweighted", "unused")


@pytest.mark.scripts("predict25_lora")
@fails("slice indices must be integers", "TypeError")
def test_the_odds_of_the_given_frames_are_taken(forked, script):
    """With all odds on two frames, each step is given the first two."""
    steps = forked(video_forked.given_frames, job_of(script, BF16, '--conditional_frames_probs={"1": 0, "2": 1}'))
    assert [mask for mask, _ in steps] == [[1, 1, 0]] * 2


@pytest.mark.scripts("predict25_lora")
@fails("value should be one of int, float, str, bool", "ValueError")
def test_tensorboard_takes_the_settings(auditor_for, trees, tree, script, tmp_path):
    """It gets the default odds as text."""
    libraries = other_libraries("tensorboard") or pytest.skip("needs the TensorBoard that ci/environment installs")
    auditor = auditor_for(trees.stock, *libraries)
    subject = auditor.subject(tree / script)
    with auditor.prepared(subject, job_of(script, BF16)) as (_, flags, _):
        given = (str(subject.script), flags, tmp_path.parent)
        (odds,) = auditor.server.run(video_forked.odds_in_tensorboard, *given, folder=tmp_path)
    assert json.loads(odds) == {"1": 0.5, "2": 0.5}


@pytest.mark.scripts("predict25_lora")
@fails("in_timestep", "UnboundLocalError")
def test_the_given_frames_may_share_the_noise_level(forked, script):
    """With a negative --conditional_frame_timestep, a sample has one level, as in the pipeline."""
    steps = forked(video_forked.given_frames, job_of(script, BF16, "--conditional_frame_timestep=-1"))
    assert [len(levels) == 1 and 0 < levels[0] < 1 for _, levels in steps] == [True, True]


@pytest.mark.scripts("predict25_lora")
@fails("^ok\\b(?!,)")
def test_many_unusable_clips_stop_the_run(cell, with_clips):
    """A missing caption or a short clip is named if it is one of two, and passed over if it is one of ten."""
    text = cell("no-caption")["text"]
    assert text.endswith("instance1.txt is missing."), text
    with pytest.raises(Failure, match=r"instance1\.mp4 has 5 frames, and --num_frames is 9"):
        with_clips(video_forked.first_frames, [9, 5])
    assert len(with_clips(video_forked.first_frames, [*[9] * 9, 5])) == 9


@pytest.mark.scripts("predict25_lora")
@fails("step 2 of 6 runs at")
def test_the_schedule_counts_updates_on_two_ranks(cell):
    """Each step has the rate that it has on one rank."""
    assert_no(cell("r+rate"), "wrong_rate")


@pytest.mark.scripts("cogvideox_lora")
@fails("without autocast, the loss is")
def test_the_noise_is_exact_without_autocast(forked, script):
    """As under DeepSpeed, the loss at timestep 0 in bfloat16 is within 5% of that in float32."""
    exact = forked(video_forked.first_loss, job_of(script))
    half = forked(video_forked.first_loss, job_of(script, BF16))
    assert half == pytest.approx(exact, rel=0.05), f"without autocast, the loss is {half:.3g}, not {exact:.3g}"


@pytest.mark.scripts("predict25_lora")
@pytest.mark.parametrize("more", [[], ["--use_dora"]], ids=["lora", "dora"])
@fails("unrecognized arguments: --resume_from_checkpoint", "SystemExit")
def test_cosmos_goes_on_from_a_checkpoint(forked, script, tmp_path, more):
    """From the first of three epochs, and whatever its own seed, it saves the unbroken run's weights, bit for bit."""
    job, ending = job_of(script, "--checkpointing_epochs=1", *more)._replace(epochs=3), "-dora" * len(more)

    def saved(name, *flags):
        forked(train, job, "--num_train_epochs=3", "--output_dir", tmp_path / name, *flags)
        return load_file(tmp_path / f"{name}{ending}/pytorch_lora_weights.safetensors")

    unbroken = saved("unbroken")
    resumed = saved("resumed", "--seed=1", f"--resume_from_checkpoint={tmp_path}/unbroken{ending}/checkpoint-0/")
    assert differing(resumed, unbroken) == []
