"""What `scan` makes of a launcher's command, held against the parsers of torchrun and accelerate themselves."""

import json
import os
import shlex
from unittest import mock

import pytest
import yaml
from accelerate.commands import launch
from accelerate.commands.config import config_args
from torch.distributed import run as torchrun

from diffmend.scan import settings_of
from diffmend.system.launcher import Command

CONFIGURATIONS = {
    "one": {"distributed_type": "NO"},
    "one in fp16": {"distributed_type": "NO", "num_processes": 1, "mixed_precision": "fp16"},
    "eight": {"distributed_type": "MULTI_GPU", "num_processes": 8, "mixed_precision": "fp16", "num_machines": 1},
    "early": {"distributed_type": "MULTI_GPU", "num_processes": 2, "fp16": True, "num_machines": 1},
    "sharded": {"distributed_type": "FSDP", "num_processes": 4, "mixed_precision": "no", "fsdp_config": {"a": 1}},
}


def ours(command):
    settings = settings_of(Command(shlex.split(command), "train.py", []))
    return settings.get("ranks"), settings.get("mixed_precision")


@pytest.mark.parametrize(
    ("variables", "options"),
    [
        ("", ""),
        ("", "--standalone --nproc-per-node=4"),
        ("", "--nproc_per 2 --nnodes 3 --master_port 1234"),
        ("", "--nnodes 2:2"),
        ("PET_NPROC_PER_NODE=8", ""),
        ("PET_NPROC_PER_NODE=8", "--nproc_per_node 2"),
        ("PET_NNODES=2 ACCELERATE_MIXED_PRECISION=fp16", "--nproc_per_node 2"),
    ],
)
def test_torchrun(variables, options):
    environment = dict(word.split("=") for word in variables.split())
    with mock.patch.dict(os.environ, environment):
        args = torchrun.parse_args([*options.split(), "train.py"])
    fewest, _ = torchrun.parse_min_max_nnodes(args.nnodes)
    ranks = fewest * torchrun.determine_local_world_size(args.nproc_per_node)
    assert ours(f"{variables} torchrun {options}") == (ranks, environment.get("ACCELERATE_MIXED_PRECISION", "no"))


def accelerates_own(options):
    """The launcher that it picks decides whether the number of processes counts."""
    args = launch.launch_command_parser().parse_args([*options.split(), "train.py"])
    with mock.patch.multiple(launch, simple_launcher=mock.DEFAULT, multi_gpu_launcher=mock.DEFAULT) as launchers:
        launch.launch_command(args)
    return (1 if launchers["simple_launcher"].called else args.num_processes), args.mixed_precision


@pytest.mark.parametrize("name", CONFIGURATIONS)
@pytest.mark.parametrize("file", ["mine.yaml", "mine.json", "accelerate/default_config.yaml"])
@pytest.mark.parametrize(
    "options", ["", "--num_processes 4", "--num-processes=4 --mixed_precision no", "--multi_gpu --num_processes 2"]
)
def test_accelerate(tmp_path, monkeypatch, name, file, options):
    path = tmp_path / file
    path.parent.mkdir(exist_ok=True)
    path.write_text((json.dumps if file.endswith(".json") else yaml.safe_dump)(CONFIGURATIONS[name]))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HF_HOME", str(tmp_path))
    for module in (launch, config_args):  # which have read HF_HOME already
        monkeypatch.setattr(module, "default_config_file", str(tmp_path / "accelerate/default_config.yaml"))
    if file.startswith("mine"):
        options += f" --config_file {file}"
    ranks, precision = accelerates_own(options)
    if "default" in file and name.startswith("one") and "processes" in options:  # it may be meant for another machine
        ranks = 2 if "--multi_gpu" in options else None
        precision = "no" if "--mixed_precision" in options else None
    assert ours(f"ACCELERATE_MIXED_PRECISION=bf16 accelerate launch {options}") == (ranks, precision)
