"""What `audit` keeps of a user's flags, and what it swaps."""

from pathlib import Path

import pytest

from diffmend_plugins.audit.own_run import OwnRun
from diffmend_plugins.audit.tasks.dreambooth import stand_ins

DEFAULTS = {
    **dict.fromkeys(["--instance_data_dir", "--instance_prompt", "--hub_token", "--mixed_precision", "--snr_gamma"]),
    **dict.fromkeys(["--with_prior_preservation", "--cache_latents", "--push_to_hub"], False),
    **{"--train_batch_size": 4, "--resolution": 512, "--num_class_images": 100, "--repeats": 1, "--output_dir": "out"},
}


def run_of(flags, **launcher):
    return OwnRun({"flags": flags.split(), **launcher}, DEFAULTS, stand_ins, {"--output_dir": Path("ours")})


def test_only_paths_sizes_and_services_are_swapped():
    run = run_of(
        "--instance_d dogs --cache --snr_gamma=-5 --output_dir real --push_to_hub --hub_tok s3cret --res 1024"
    )
    data = run.scenario.data(Path("data"), DEFAULTS)
    kept = ["--cache", "--snr_gamma=-5"]
    assert run.scenario.flags(data, DEFAULTS) == [
        *kept,
        "--instance_data_dir",
        data.instance_folder,
        "--resolution",
        16,
    ]
    told = {swap["flag"]: swap["now"] for swap in run.swapped()}
    assert told.keys() == {
        "--output_dir",
        "--instance_data_dir",
        "--resolution",
        "--push_to_hub",
        "--hub_token",
        "images",
    }
    assert "s3cret" not in str(told)


def test_the_launchers_settings_count():
    run = run_of("", ranks=8, mixed_precision="fp16")
    assert (run.scenario.ranks, run.scenario.flags(run.scenario.data(Path(), ()), ())[-2:]) == (
        2,
        ["--mixed_precision", "bf16"],
    )
    assert {"flag": "processes", "now": "2"} in run.swapped()


@pytest.mark.parametrize(("mine", "batch", "images"), [(0, 3, 6), (20, 2, 4), (21, 2, 5), (20, 8, 5), (3, 8, 3)])
def test_images_are_left_over_only_if_the_users_are(tmp_path, mine, batch, images):
    for number in range(mine):
        (tmp_path / f"{number}.jpg").touch()
    run = run_of(f"--instance_data_dir {tmp_path} --train_batch_size {batch}")
    assert run.scenario.data(Path(), ()).instance_images == images
