"""The flags and the data of the VAE's trainer."""

import re

import pytest

from tests.upstream.failures import failure_of
from tests.upstream.pyramid_flow import vae_forked, watching
from tests.upstream.pyramid_flow.pictures import save_in_formats, save_plain
from tests.upstream.pyramid_flow.vae_workspace import DISCRIMINATOR, ROWS, VAE_ENTRY
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
NOT_REFUSED = pytest.mark.fails_on_stock("AssertionError", "^it ended with status 0")
IMAGES = "--use_image_video_mixed_training --image_mix_ratio 1"


@pytest.mark.fails_on_stock("AssertionError", r"^the betas are \{\(0.9, 0.999\)\}")
def test_the_optimizer_has_the_given_betas(vae):
    """So has the discriminator's."""
    (seen,) = vae.run(f"{DISCRIMINATOR} --disc_start 0 --iters_per_epoch 1 --opt_betas 0.5 0.9")
    betas = {update.betas for update in seen.updates}
    assert (len(seen.updates), betas) == (2, {(0.5, 0.9)}), f"the betas are {betas}"


@pytest.mark.fails_on_stock("AssertionError", "^it started at 0.0")
def test_both_warm_ups_start_at_their_rate(vae):
    """The rates rise from --warmup_lr to --lr and --lr_disc."""
    (seen,) = vae.run(f"{DISCRIMINATOR} --disc_start 0 --warmup_epochs 1 --warmup_lr 2e-4 --lr_disc 5e-4")
    rates = [update.rate for update in seen.updates]
    assert rates == pytest.approx([2e-4, 2e-4, 1e-3, 5e-4]), f"it started at {rates[0]}"


@pytest.mark.fails_on_stock("AssertionError", "^nothing reads .*ema_update")
def test_each_flag_is_read_or_said_to_be_ignored(vae):
    """The help names just the flags that no run reads, and a run warns of those that it gets."""
    read = {"opt_betas", "warmup_lr"}  # each has a proof of its own
    for flags in (f"{DISCRIMINATOR} --use_context_parallel --context_size 1 --disc_start 0", IMAGES):
        read |= vae.run(flags, job=vae_forked.flags_read)[0]
    helps, epilog = vae.server.run(watching.flags_of, VAE_ENTRY, folder=vae.tree)[0]
    named = set(re.findall(r"--(\w+)", epilog or "")) - {"no_pin_mem"}
    assert named == helps.keys() - read, f"nothing reads {', '.join(sorted(helps.keys() - read - named))}"
    (seen,) = vae.run("--ema_update --eval")
    assert re.findall(r"WARNING: (\S+) is ignored", seen.output) == ["--ema_update", "--eval"]


@NOT_REFUSED
def test_another_dtype_is_refused(vae):
    """The error lists the choices."""
    message = failure_of(lambda: vae.run("--model_dtype fp32 --max_frames 1"), "SystemExit").message
    assert re.search("invalid choice: 'fp32'.*bf16.*fp16", message)


@NOT_REFUSED
def test_frames_that_do_not_come_back_are_refused(vae):
    """The error says which numbers work. Images alone may come with any."""
    message = failure_of(lambda: vae.run("--max_frames 5"), "ValueError").message
    assert message.startswith("The VAE got 5 frames and gave 1 back. --max_frames must be 8 * k + 1")
    assert vae.run(f"{IMAGES} --max_frames 5")[0].frames == [1, 1]


@pytest.mark.fails_on_stock("RuntimeError", "must match the size", at="forward")
def test_the_guides_frames_are_refused(vae):
    """With two ranks to a clip, the guide asks for 35."""
    failure = failure_of(lambda: vae.run("--use_context_parallel --max_frames 35", ranks=2), "ValueError")
    assert failure.message.endswith("with context parallel 8 * k * context_size + 1.")


@NOT_REFUSED
def test_mixed_training_on_one_rank_is_refused(vae):
    """Both ways out that the error names work."""
    failure = failure_of(lambda: vae.run("--use_image_video_mixed_training"), "SystemExit")
    assert "Mixed training needs two GPUs" in failure.message
    assert [vae.run(flags)[0].frames for flags in ("", IMAGES)] == [[9, 9], [1, 1]]


@NOT_REFUSED
@pytest.mark.parametrize(("kind", "flags"), [("avi", "--max_frames 1"), ("png", IMAGES)])
def test_missing_files_stop_the_run(vae, kind, flags):
    """The error names the first file that fails."""
    for row in range(3, ROWS + 1):
        (vae.folder / f"{row}.{kind}").unlink()
    message = failure_of(lambda: vae.run(f"{flags} --iters_per_epoch 4"), "RuntimeError").message
    assert re.search(rf"^1 of the \d rows read so far failed to load.*\n.*/[3-8]\.{kind}", message)


@pytest.mark.fails_on_stock("SystemExit", "unrecognized arguments: --max_bad_share", at="get_args")
def test_a_missing_clip_within_the_share_is_named_and_skipped(vae):
    """Every other clip is trained on."""
    (vae.folder / "3.avi").unlink()
    (seen,) = vae.run(f"--max_frames 1 --batch_size {ROWS} --max_bad_share 0.2")
    assert set(seen.rows[0]) == set(range(1, ROWS + 1)) - {3}
    assert seen.output.count(f"WARNING: skipping {vae.folder / '3.avi'}") == 1


@pytest.mark.fails_on_stock("InvalidLineError", "line contains invalid json", at="__init__")
@pytest.mark.parametrize("flags", ["--max_frames 1", IMAGES])
def test_untidy_files_read_like_clean_ones(vae, flags):
    """With a byte-order mark, CRLF and blank lines, the rows are the same."""
    (clean,) = vae.run(flags)
    for file in (vae.clips, vae.images):
        file.write_bytes(("\ufeff" + file.read_text().replace("\n", "\r\n \r\n")).encode())
    assert vae.run(flags)[0].rows == clean.rows


@pytest.mark.fails_on_stock("AssertionError", "^other weights than from plain images")
def test_each_format_trains_the_vae_as_it_looks(vae):
    """With 16 bits, a palette, transparency or an EXIF turn, the weights are those from plain files."""
    files = [vae.folder / f"{row}.png" for row in range(1, ROWS + 1)]
    save_plain(files)
    (plain,) = vae.run(IMAGES)
    save_in_formats(files)
    assert differing(vae.run(IMAGES)[0].vae, plain.vae) == [], "other weights than from plain images"
