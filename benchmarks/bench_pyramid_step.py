"""Counts the work of a step of Pyramid-Flow's trainer with every default patch, against text-features alone. The limit is that of bench_step.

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
from bench_step import Work, is_within, work_of

from diffmend_plugins.harness.cpu import multiply_in_float32, send_cuda_to_cpu
from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.tiny.pyramid_flow import POOLED_WIDTH, TEXT_WIDTH, save_checkpoint

STEPS = 10
FLAGS = "--model_path ../model --anno_file ../clips.jsonl --num_workers 0 --max_frames 1 --video_sync_group 1"
FLAGS += f" --use_temporal_pyramid --clip_grad 1 --warmup_steps 1 --epochs 1 --iters_per_epoch {STEPS}"


def write_data(folder: Path) -> None:
    torch.save(0.5 * torch.randn(1, 16, 1, 48, 80), folder / "latent.pt")
    text = {"prompt_embed": torch.randn(1, 128, TEXT_WIDTH), "pooled_prompt_embed": torch.randn(1, POOLED_WIDTH)}
    torch.save({**text, "prompt_attention_mask": torch.ones(1, 128).long()}, folder / "null_text_fea.pt")
    row = json.dumps({"text": "", "latent": "../latent.pt", "text_fea": "../null_text_fea.pt"})
    (folder / "clips.jsonl").write_text(f"{row}\n" * 4 * STEPS)


def counted_run(output: Path) -> Work:
    send_cuda_to_cpu()
    multiply_in_float32()
    return work_of("train/train_pyramid_flow.py", [*FLAGS.split(), "--output_dir", output])


def compare(scratch: Path) -> list[Work]:
    from bench_pyramid_step import counted_run  # a job must be importable by name

    trees = {scratch / "alone": ["--only", "text-features"], scratch / "all": []}
    for tree, selection in trees.items():
        apply = [sys.executable, "-m", "diffmend", "--target", "pyramid-flow", "--checkout", str(tree)]
        subprocess.run([*apply, *selection], check=True, capture_output=True)
    write_data(scratch)
    with closing(ForkServer(["bench_pyramid_step", "timm.models.layers", "IPython.terminal.embed", "peft"])) as server:
        server.run(save_checkpoint, scratch / "model", "pyramid_flux", folder=scratch / "all")
        return [server.run(counted_run, tree / "out", folder=tree, ranks=1)[0] for tree in trees]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="diffmend-bench-") as temporary:
        alone, every = compare(Path(temporary))
    sys.exit(0 if is_within("text-features alone", alone, every) else "a limit was missed")
