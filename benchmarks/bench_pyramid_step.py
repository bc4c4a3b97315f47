"""Times a step of Pyramid-Flow's trainer with every default patch, against text-features alone. The limit is that of bench_step.

Usage: PYTHONPATH=.:plugins python benchmarks/bench_pyramid_step.py

The model is tiny and loading is part of the step, so the added lines weigh far more than they would on a real one.
"""

from __future__ import annotations

import json
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import torch
from bench_step import Race, race, step_times

from diffmend_plugins.harness.cpu import multiply_in_float32, send_cuda_to_cpu
from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.tiny.pyramid_flow import POOLED_WIDTH, TEXT_WIDTH, save_checkpoint

ROUNDS, STEPS = 12, 10
FLAGS = "--model_path ../model --anno_file ../clips.jsonl --num_workers 0 --max_frames 1 --video_sync_group 1"
FLAGS += f" --use_temporal_pyramid --clip_grad 1 --warmup_steps 1 --epochs 1 --iters_per_epoch {STEPS}"


def write_data(folder: Path) -> None:
    torch.save(0.5 * torch.randn(1, 16, 1, 48, 80), folder / "latent.pt")
    text = {"prompt_embed": torch.randn(1, 128, TEXT_WIDTH), "pooled_prompt_embed": torch.randn(1, POOLED_WIDTH)}
    torch.save({**text, "prompt_attention_mask": torch.ones(1, 128).long()}, folder / "null_text_fea.pt")
    row = json.dumps({"text": "", "latent": "../latent.pt", "text_fea": "../null_text_fea.pt"})
    (folder / "clips.jsonl").write_text(f"{row}\n" * 4 * STEPS)


def timed_run(output: Path) -> list[float]:
    send_cuda_to_cpu()
    multiply_in_float32()
    return step_times("train/train_pyramid_flow.py", [*FLAGS.split(), "--output_dir", output])


def compare(scratch: Path) -> Race:
    from bench_pyramid_step import timed_run  # a job must be importable by name

    trees = {scratch / "alone": ["--only", "text-features"], scratch / "all": []}
    for tree, selection in trees.items():
        apply = [sys.executable, "-m", "diffmend", "--target", "pyramid-flow", "--checkout", str(tree)]
        subprocess.run([*apply, *selection], check=True, capture_output=True)
    write_data(scratch)
    with closing(ForkServer(["bench_pyramid_step", "timm.models.layers", "IPython.terminal.embed", "peft"])) as server:
        server.run(save_checkpoint, scratch / "model", "pyramid_flux", folder=scratch / "all")
        alone, every = trees
        return race(
            lambda tree, turn: server.run(timed_run, tree / f"out{turn}", folder=tree, ranks=1)[0],
            alone,
            every,
            ROUNDS,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        result = compare(Path(temporary))
    print(f"text-features alone {result}")
    sys.exit(0 if result.is_within else "a limit was missed")
