"""The commands of docs/fine-tuning.md, in bash, on the tiny model. Upstream's scripts get the pretend GPU and fewer steps."""

import json
import math
import os
import re
import shlex
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from diffmend.scan import parsed_flags
from diffmend.syntax.source import Source
from tests.engine.project import APPLY, ROOT
from tests.upstream.matrix import thorough
from tests.upstream.pyramid_flow import forked, watching
from tests.upstream.pyramid_flow.workspace import CAPTIONS, ENTRY
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
SHORTER = ["--iters_per_epoch", 1, "--warmup_steps", 1, "--num_workers", 1]
INSTALL, *BLOCKS = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/fine-tuning.md").read_text(encoding="utf-8"))
FUNCTIONS = f"""
note() {{ printf "%s\\t" "$@" >> noted; echo >> noted; }}
python() {{ if [ "$1" = - ]; then {shlex.quote(sys.executable)} "$@"; else note 0 "$@"; fi; }}
torchrun() {{ [ "$1" = --nproc_per_node ]; note "${{@:2}}"; }}
diffmend() {{ {shlex.join(map(str, APPLY))} "$@"; }}
"""


def test_the_download_names_a_program_that_is_installed():
    program, command, *_ = INSTALL.splitlines()[-1].split()
    assert "--local-dir" in subprocess.check_output(
        [Path(sys.executable).with_name(program), command, "--help"], text=True
    )


@pytest.mark.parametrize("page", ["patches/pyramid-flow/target.txt", "docs/fine-tuning.md"])
def test_the_training_command_leaves_three_checkpoints(trees, page):
    """Each has 24 GB, and the trainer's own default is 100 epochs."""
    text = (ROOT / page).read_text(encoding="utf-8").replace("\\\n", " ")
    flags = re.search(r"FLAGS=\(([^)]*)\)", text) or re.search(rf"python {ENTRY} (.*)", text)
    values = parsed_flags(Source(ENTRY, (trees.patched / ENTRY).read_text()), shlex.split(flags[1]))
    assert math.ceil(values["epochs"] / values["save_ckpt_freq"]) == 3
    assert 0 < values["warmup_steps"] < values["iters_per_epoch"]


def fill(folder, clips):
    """As people save them."""
    folder.mkdir()
    for number, row in enumerate(clips.video_rows(4, frames=1)):
        shutil.move(row["video"], folder / f"kite {number}.{'AVI' if number else 'avi'}")
        (folder / f"kite {number}.txt").write_bytes(f"\ufeff{row['text']}\r\n".encode())
    (folder / "._kite 0.avi").touch()


@pytest.mark.parametrize("most_ranks", [2, *thorough(8)])
def test_from_a_folder_of_clips_to_a_generated_video(patched_clips, trees, tmp_path, most_ranks):
    clips = patched_clips
    listing, extract, check, flags, eight, one, again, generate = BLOCKS
    variables = {
        "MODEL": clips.model,
        "VIDEOS": tmp_path / "my videos",
        "CLIPS": clips.annotations,
        "OUT": clips.output,
    }
    fill(variables["VIDEOS"], clips)

    def started(ranks, script, *words):
        if script == "generate.py":
            return clips.server.run(forked.generated, (tmp_path / script).read_text(), tmp_path, folder=trees.stock)
        job = (
            partial(watching.train, script, [*words, *SHORTER])
            if script == ENTRY
            else partial(forked.script, script, words)
        )
        return clips.server.run(job, folder=clips.tree, ranks=min(int(ranks), most_ranks))

    def run(block):
        """What it printed, or else what each rank of its last script did."""
        noted, environment = tmp_path / "noted", {**os.environ, **{key: str(each) for key, each in variables.items()}}
        noted.write_text("")
        command = ["bash", "-euc", FUNCTIONS + flags + block]
        printed = subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)
        return [printed, *(started(*line.split("\t")[:-1]) for line in noted.read_text().splitlines())][-1]

    def weights(path):
        return torch.load(clips.output / path / "pytorch_model_fsdp.bin")

    assert run(listing) == "4 clips\n"
    assert [json.loads(line)["text"] for line in clips.annotations.read_text().splitlines()] == CAPTIONS[:4]
    run(extract)
    assert re.search(r"4 of 4 clips are short.*\n4 rows, 0 bad. Ready to train.\n$", run(check))

    first, *others = run(eight)
    assert [other.clips for other in others] == [first.clips] * (most_ranks - 1)
    assert [entry["train_loss"] < 2 for entry in first.logged] == [True] * 3
    assert [len(run(block)[0].logged) for block in (one, again, again.replace("/eight", "/whole"))] == [3, 2, 5]
    resumed = weights("eight/checkpoint-5")
    assert differing(resumed, weights("whole/checkpoint-5")) == []
    assert differing(resumed, weights("eight/checkpoint-3")) != []

    (frames,) = run(generate)
    exported = clips.output / "model/diffusion_transformer_384p/diffusion_pytorch_model.safetensors"
    assert differing(load_file(exported), resumed) == []
    assert frames.shape == (9, 64, 64, 3)
    assert frames.float().std() > 1
