import ast
import errno
import os
import shutil
import signal
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from diffmend_plugins.tools.pyramid_flow.export import main
from tests.upstream.tensors import differing

SMALL, LARGE, IMAGE = (f"diffusion_transformer_{name}" for name in ("384p", "768p", "image"))
FILE, STATES = "diffusion_pytorch_model.safetensors", "random_states_0.pkl"


def drawn(seed, width=32, layers=2):
    """A real state dict, with a buffer, a scalar and a tensor that is not contiguous."""
    torch.manual_seed(seed)
    model = torch.nn.ModuleDict({"x_embedder": torch.nn.Linear(width, 64), "norm": torch.nn.BatchNorm1d(3)})
    model["blocks"] = torch.nn.Sequential(*(torch.nn.Linear(64, 64) for _ in range(layers)))
    weights = model.state_dict()
    weights["x_embedder.weight"] = weights["x_embedder.weight"].t().contiguous().t()
    return weights


def moved(weights, seed, by=1e-3):
    torch.manual_seed(seed)
    return {name: each + by * torch.randn(each.shape) if each.ndim else each for name, each in weights.items()}


def save_variant(name, weights):
    Path("model", name).mkdir(parents=True, exist_ok=True)
    Path("model", name, "config.json").write_text(f'{{"name": "{name}"}}')
    save_file({key: each.contiguous() for key, each in weights.items()}, f"model/{name}/{FILE}")


def save_checkpoint(step, weights, name="pytorch_model.bin"):
    folder = Path(f"run/checkpoint-{step}")
    folder.mkdir(parents=True, exist_ok=True)
    torch.save(weights, folder / name)
    (folder / STATES).touch()
    return folder / name


def log(start="1.5", **flags):
    Path("run/log/run", start).mkdir(parents=True)
    Path("run/log/run", start, "hparams.yml").write_text("".join(f"{key}: {each}\r\n" for key, each in flags.items()))


def files_in(folder):
    return {path: path.is_file() and path.read_bytes() for path in Path(folder).rglob("*")}


@pytest.fixture(autouse=True)
def trained(tmp_path, monkeypatch):
    """The larger variant descends from the smaller, as the released one does."""
    monkeypatch.chdir(tmp_path)
    save_variant(SMALL, drawn(0))
    save_variant(LARGE, moved(drawn(0), 1, by=0.01))
    for name in ("text_encoder/model.safetensors", ".cache/record"):
        Path("model", name).parent.mkdir()
        Path("model", name).write_text(name)
    weights = moved(drawn(0), 2)
    save_checkpoint(9, drawn(0))
    save_checkpoint(10, weights)
    return weights


@pytest.fixture
def export(capsys):
    def run(*flags):
        status = main(["--model_path", "model", "--checkpoint", "run", "--out", "new", *flags])
        return (status, *capsys.readouterr())

    return run


@pytest.fixture
def refused(export):
    def run(*flags):
        before = files_in(".")
        status, out, err = export(*flags)
        assert (status, out) == (2, "")
        assert files_in(".") == before
        assert err.splitlines()[-1].startswith("error: ")
        return err.splitlines()[-1]

    return run


def exported(variant=SMALL, out="new"):
    assert not Path(out, variant).is_symlink()
    return load_file(f"{out}/{variant}/{FILE}")


@pytest.mark.parametrize("path", ["run", "run/checkpoint-10/"])
@pytest.mark.parametrize("name", ["pytorch_model.bin", "pytorch_model_fsdp.bin"])
def test_the_weights_are_the_checkpoints_and_the_rest_is_linked(export, trained, name, path):
    os.rename("run/checkpoint-10/pytorch_model.bin", f"run/checkpoint-10/{name}")
    before = files_in("model")
    status, _, err = export("--checkpoint", path)
    assert (status, differing(exported(), trained), files_in("model")) == (0, [], before)
    assert {each.name: each.is_symlink() and each.resolve() for each in Path("new").iterdir()} == {
        SMALL: False,
        **{name: Path("model", name).resolve() for name in (LARGE, "text_encoder")},
    }
    assert Path("new", SMALL, "config.json").read_text() == Path("model", SMALL, "config.json").read_text()
    assert f"{LARGE} in it did not change" in err
    assert sorted(os.listdir()) == ["model", "new", "run"]


def test_a_real_state_dict_and_the_average_keep_their_types(export):
    average = {name: each.bfloat16() if each.ndim else each for name, each in drawn(0).items()}
    save_checkpoint(9, average, "pytorch_model_ema.bin")
    assert export("--checkpoint", "run/checkpoint-9")[0] == 0
    assert export("--checkpoint", "run/checkpoint-9", "--ema", "--out", "deep/er")[0] == 0
    assert differing(exported(), drawn(0)) == differing(exported(out="deep/er"), average) == []


@pytest.mark.parametrize("form", ["sharded", "bin", "bfloat16", "exported"])
def test_the_model_may_be_stored_in_other_forms(export, trained, form):
    weights = load_file(f"model/{SMALL}/{FILE}")
    if form == "exported":
        export("--checkpoint", "run/checkpoint-9", "--out", "first")
    elif form == "bfloat16":
        save_variant(SMALL, {name: each.bfloat16() for name, each in weights.items()})
    elif form == "bin":
        torch.save(weights, f"model/{SMALL}/diffusion_pytorch_model.bin")
    else:
        for number, (name, each) in enumerate(weights.items()):
            save_file({name: each}, f"model/{SMALL}/diffusion_pytorch_model-{number}.safetensors")
    if form in ("bin", "sharded"):
        os.remove(f"model/{SMALL}/{FILE}")
    assert export("--model_path", "first" if form == "exported" else "model")[0] == 0
    assert (differing(exported(), trained), sorted(os.listdir(f"new/{SMALL}"))) == ([], ["config.json", FILE])


def cut(path):
    Path(path).write_bytes(Path(path).read_bytes()[:-100])


@pytest.mark.parametrize("harm", [cut, os.remove, lambda path: (path.parent / STATES).unlink()])
def test_an_output_folder_gives_its_newest_whole_checkpoint(export, trained, harm):
    harm(save_checkpoint(100, drawn(0)))
    Path("run/checkpoint-200.zip").touch()
    status, _, err = export()
    assert (status, differing(exported(), trained)) == (0, [])
    assert "passing over run/checkpoint-100" in err


def test_a_damaged_file_is_refused(refused):
    path = Path("run/checkpoint-10/pytorch_model.bin")
    whole = path.read_bytes()
    middle = len(whole) // 2
    for damaged in (whole[:middle], b"", whole[:middle] + b"12345678" + whole[middle + 8 :]):
        path.write_bytes(damaged)
        assert f"{path} is damaged" in refused("--checkpoint", str(path.parent), "--out", "deep/er")


@pytest.mark.parametrize(
    ("weights", "phrase"),
    [
        (drawn(0, width=16), "x_embedder.weight has shape (64, 16), not (64, 32)"),
        (drawn(0, layers=1), "only the model has blocks.1.bias"),
        (drawn(0, layers=3), "only the checkpoint has blocks.2.bias"),
        (drawn(5), "far from those of"),
        ({**drawn(0), "blocks.0.weight": torch.full((64, 64), torch.nan)}, "NaN or infinity"),
        ({"model": drawn(0), "step": 3}, "other than a model's weights"),
    ],
)
def test_other_weights_are_refused(refused, weights, phrase):
    save_checkpoint(10, weights)
    log(model_variant=SMALL if "NaN" in phrase else "")
    assert phrase in refused("--checkpoint", "run/checkpoint-10")


def test_the_weights_tell_the_variant(export, refused):
    weights = moved(load_file(f"model/{LARGE}/{FILE}"), 3)
    save_checkpoint(10, weights)
    assert f"trained from {LARGE}, not {SMALL}" in refused("--model_variant", SMALL)
    status, out, _ = export()
    assert (status, differing(exported(LARGE), weights), "width=1280" in out) == (0, [], True)


def test_where_the_weights_do_not_tell_the_user_does(export, refused, trained):
    save_variant(LARGE, drawn(0))
    assert "add --model_variant" in refused()
    assert (export("--model_variant", LARGE)[0], differing(exported(LARGE), trained)) == (0, [])


def test_the_log_tells_the_variant(export, refused, trained):
    log(model_variant=IMAGE, task="t2i")
    assert f"the checkpoint is of {IMAGE}, but model has only" in refused()
    save_variant(IMAGE, drawn(7))
    assert f"trained {IMAGE}, not {SMALL}" in refused("--model_variant", SMALL)
    status, out, _ = export()
    assert (status, differing(exported(IMAGE), trained), "temp=1," in out, "sample.png" in out) == (0, [], True, True)
    log("2.5", model_variant=LARGE)
    assert (export("--out", "other")[0], differing(exported(SMALL, "other"), trained)) == (0, [])


@pytest.mark.parametrize(
    ("flags", "phrase"),
    [
        ("--ema", "checkpoint-10 has no pytorch_model_ema.bin; leave out --ema"),
        ("--out run", "it holds checkpoint-10"),
        ("--out model", "not an empty folder"),
        (f"--out model/{SMALL}/config.json", "is a file"),
        ("--out model/new", "lies in --model_path"),
        (f"--out run/checkpoint-9/{STATES}/new", "mend that"),
        ("--checkpoint absent", "does not exist"),
        ("--checkpoint run/checkpoint-9/pytorch_model.bin", "is not a folder"),
        ("--checkpoint model", "nor a folder checkpoint-STEP"),
        ("--model_path run", "has no diffusion_transformer_*/config.json"),
    ],
)
def test_a_wrong_call_changes_nothing(refused, flags, phrase):
    assert phrase in refused(*flags.split())


def test_a_cut_off_model_is_named(refused):
    cut(f"model/{SMALL}/{FILE}")
    assert f"{SMALL}/{FILE} is damaged" in refused()


@pytest.mark.parametrize("exists", [False, True])
def test_a_full_disk_leaves_nothing_and_an_empty_folder_is_kept(export, refused, trained, monkeypatch, exists):
    def fail(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    if exists:
        os.mkdir("new")
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        assert "No space left" in refused()
    assert (export()[0], differing(exported(), trained), len(os.listdir("new"))) == (0, [], 3)


KILLED = """
import os, pathlib, signal, sys
from diffmend_plugins.tools.pyramid_flow.export import main
real_rename = pathlib.Path.rename
def kill(*_):
    os.kill(os.getpid(), signal.SIGKILL)
if sys.argv[1] == "writing":
    os.fsync = kill
else:
    pathlib.Path.rename = lambda self, to: real_rename(self, to) if self.is_symlink() else kill()
main(["--model_path", "model", "--checkpoint", "run", "--out", "new"])
"""


@pytest.mark.parametrize("moment", ["writing", "moving"])
@pytest.mark.parametrize("exists", [False, True])
def test_after_a_kill_the_same_command_works_and_leaves_no_draft(export, trained, moment, exists):
    if exists:
        os.mkdir("new")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    assert subprocess.run([sys.executable, "-c", KILLED, moment], env=environment).returncode == -signal.SIGKILL
    assert list(Path().rglob(".diffmend*"))
    assert (export()[0], differing(exported(), trained)) == (0, [])
    assert (sorted(os.listdir("new")), list(Path().rglob(".diffmend*"))) == ([SMALL, LARGE, "text_encoder"], [])


def test_a_file_of_the_users_beside_a_draft_stays(export):
    os.makedirs("new/.diffmend-export-19988")
    Path("new/notes.txt").write_text("mine")
    assert (export()[0], os.listdir("new")) == (2, ["notes.txt"])


@pytest.mark.parametrize("flags", ["--hub=SECRET", "--hub_token SECRET", "--ema=SECRET", "SECRET"])
def test_an_error_shows_no_value_of_an_unknown_flag(export, capsys, flags):
    with pytest.raises(SystemExit, match="2"):
        export(*flags.split())
    assert "SECRET" not in capsys.readouterr().err


def test_a_path_stays_text_in_the_printed_lines(export):
    name = 'it\'s a "b" {c}\n\\é'
    log(task="t2v", resolution="768p", max_frames=31, use_temporal_pyramid="false")
    _, out, err = export("--out", name)
    values = [node.value for node in ast.walk(ast.parse(out)) if isinstance(node, ast.Constant)]
    assert {os.path.realpath(name), "pyramid_flux", SMALL, 1280, 768, 31} <= set(values)
    assert "no --use_temporal_pyramid" in err


def test_it_holds_a_few_tensors_at_a_time(export):
    shutil.rmtree(f"model/{LARGE}")
    weights = {f"block{number}": torch.randn(512, 512) for number in range(40)}
    save_variant(SMALL, weights)
    size = save_checkpoint(10, weights).stat().st_size
    tracemalloc.start()
    status, peak = export()[0], tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (status, peak < size / 5) == (0, True)
