"""The commands of docs/fine-tuning.md, as bash expands them, on the tiny model."""

import json
import os
import re
import subprocess
from functools import partial

import pytest
import torch

from tests.engine.project import APPLY, ROOT
from tests.upstream.pyramid_flow import watching
from tests.upstream.pyramid_flow.workspace import ENTRY, EXTRACTOR, LATENT_EXTRACTOR
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
SHORTER = ["--iters_per_epoch", 1, "--warmup_steps", 1, "--num_workers", 1]
RECORDERS = "".join(
    f'{name}() {{ printf "%s\\t" {name} "$@"; echo; }}\n' for name in ("python", "torchrun", "diffmend")
)


def commands(**variables):
    _install, *blocks = re.findall(r"(?s)```sh\n(.*?)```", (ROOT / "docs/fine-tuning.md").read_text(encoding="utf-8"))
    environment = {**os.environ, **{name: str(value) for name, value in variables.items()}}
    output = subprocess.check_output(["bash", "-euc", RECORDERS + "".join(blocks)], env=environment, text=True)
    return [line.rstrip("\t").split("\t") for line in output.splitlines()]


def test_from_videos_and_captions_to_a_resumed_run(patched_clips):
    clips = patched_clips
    clips.annotate(clips.video_rows(4, frames=1), untidy=True)
    latents, text, check, one, eight, again = commands(MODEL=clips.model, CLIPS=clips.annotations, OUT=clips.output)

    def checked():
        return subprocess.run([*APPLY, *check[1:]], capture_output=True, text=True).stdout

    def train(script, *flags, ranks=0):
        assert script == ENTRY
        return clips.server.run(partial(watching.train, script, [*flags, *SHORTER]), folder=clips.tree, ranks=ranks)

    assert checked().endswith("4 rows, 4 bad.\n")
    for command, script in ((latents, LATENT_EXTRACTOR), (text, EXTRACTOR)):
        assert command[:2] == ["python", script]
        clips.script(*command[1:], ranks=0)
    assert checked() == "4 rows, 0 bad. Ready to train.\n"

    assert eight[:3] == ["torchrun", "--nproc_per_node", "8"]
    first, second = train(*(word for word in eight[3:] if word != "--use_fsdp"), ranks=2)
    assert first.clips == second.clips
    assert [entry["train_loss"] < 2 for entry in first.logged] == [True] * 3

    assert [len(train(*command[1:])[0].logged) for command in (one, again)] == [3, 2]
    train(*again[1:], "--output_dir", clips.output / "whole")
    resumed, whole, earlier = (
        torch.load(clips.output / name / "pytorch_model.bin")
        for name in ("one/checkpoint-5", "whole/checkpoint-5", "one/checkpoint-3")
    )
    assert differing(resumed, whole) == []
    assert differing(resumed, earlier) != []
    assert [json.loads(line)["epoch"] for line in (clips.output / "one/log.txt").read_text().splitlines()] == [
        *range(5)
    ]
