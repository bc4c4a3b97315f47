import os
from argparse import Namespace
from pathlib import Path

import numpy
import pytest
import torch
from safetensors.torch import load_file

from diffmend_plugins.tools.pyramid_flow.export import main
from tests.upstream.tensors import differing

FILE = "diffusion_pytorch_model.safetensors"


def drawn(seed, width=4):
    torch.manual_seed(seed)
    return torch.nn.Linear(width, 3).state_dict()


def save_checkpoint(path, weights, **more):
    model = {"loss.logvar": torch.zeros(()), **{f"vae.{name}": each for name, each in weights.items()}}
    optimizer = {"param_groups": [{"lr": numpy.float64(1e-4)}]}
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    torch.save({"model": model, "args": Namespace(seed=0), "optimizer": optimizer, **more}, path)


def export(*flags, model="model/causal_video_vae", checkpoint="run"):
    return main(["--model_path", model, "--checkpoint", checkpoint, "--out", "new", *flags])


@pytest.fixture(autouse=True)
def _trained(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("causal_video_vae", "text_encoder"):
        Path("model", name).mkdir(parents=True)
        Path("model", name, "config.json").write_text(name)
    torch.save(drawn(0), "model/causal_video_vae/diffusion_pytorch_model.bin")
    save_checkpoint("run/checkpoint.pth", drawn(1))


def test_a_vae_by_itself_does_not_keep_its_old_weights():
    assert export() == 0
    assert sorted(os.listdir("new")) == ["config.json", FILE]
    assert differing(load_file(f"new/{FILE}"), drawn(1)) == []


def test_the_rest_of_a_whole_model_is_linked():
    assert export(model="model") == 0
    assert Path("new/text_encoder").is_symlink()
    assert differing(load_file(f"new/causal_video_vae/{FILE}"), drawn(1)) == []


@pytest.mark.parametrize(("checkpoint", "seed"), [("run", 10), ("run/stage2", 2), ("run/checkpoint.pth", 1)])
def test_an_output_folder_stands_for_its_last_stage(checkpoint, seed, capsys):
    for stage in ("2", "10"):
        save_checkpoint(f"run/stage{stage}/checkpoint.pth", drawn(int(stage)))
    save_checkpoint("run/stage2-copy/checkpoint.pth", drawn(0))
    assert export(checkpoint=checkpoint) == 0
    assert differing(load_file(f"new/{FILE}"), drawn(seed)) == []
    assert "checkpoint.pth." in capsys.readouterr().err


def cut_off(path):
    Path(path).write_bytes(Path(path).read_bytes()[:-100])


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: save_checkpoint(path, drawn(1, width=5)), "weight has shape (3, 5), not (3, 4)"),
        (lambda path: save_checkpoint(path, {**drawn(1), "bias": torch.full((3,), torch.nan)}), "NaN or infinity"),
        (lambda path: save_checkpoint(path, drawn(1), code=os.getcwd), "getcwd, which is not a plain tensor"),
        (lambda path: torch.save(drawn(1), path), "not from the VAE's trainer"),
        (cut_off, "is damaged"),
        (os.remove, "is missing"),
    ],
)
def test_a_bad_checkpoint_leaves_no_folder(spoil, reason, capsys):
    spoil("run/checkpoint.pth")
    assert export(checkpoint="run/checkpoint.pth") == 2
    assert reason in capsys.readouterr().err
    assert not Path("new").exists()


@pytest.mark.parametrize(
    ("flags", "model", "reason"), [(["--ema"], "model", "has no average"), ([], "run", "has neither config.json")]
)
def test_a_wrong_call(flags, model, reason, capsys):
    assert export(*flags, model=model) == 2
    assert reason in capsys.readouterr().err
