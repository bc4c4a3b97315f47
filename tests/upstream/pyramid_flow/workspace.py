"""A tiny checkpoint and data set, and upstream's scripts run on them."""

import json
import shutil
import tempfile
from pathlib import Path

import torch

from tests.upstream.pyramid_flow import jobs

EXTRACTOR, ENTRY = "tools/extract_text_features.py", "train/train_pyramid_flow.py"
CAPTIONS = [f"clip {n}: a {colour} kite{' in the wind' * (n % 3)}" for n, colour in enumerate(["red", "blue"] * 12)]
STEPS = 4
FLAGS = "--num_workers 0 --batch_size 4 --max_frames 2 --video_sync_group 1 --use_temporal_pyramid --clip_grad 1.0"
FLAGS += f" --warmup_steps 1 --epochs 1 --iters_per_epoch {STEPS} --seed 42 --lr 1e-3"


class Workspace:
    def __init__(self, server, tree, folder, model_name):
        self.server = server
        self.tree = tree
        self.folder = folder
        self.model_name = model_name
        self.model = folder / "model"
        self.annotations = folder / "clips.jsonl"
        self.null = folder / "features" / "0" / "null_text_fea.pt"

    def features(self, row):
        return self.folder / "features" / str(row % 2) / f"{row}.pt"

    def fill(self):
        self.server.run(jobs.save_checkpoint, self.model, self.model_name, folder=self.tree)
        generator = torch.Generator().manual_seed(0)
        for row in range(len(CAPTIONS)):
            torch.save(0.5 * torch.randn(1, 16, 2, 48, 80, generator=generator), self.folder / f"latent{row}.pt")
        self._annotate()

    def copy_to(self, folder):
        copy = Workspace(self.server, self.tree, shutil.copytree(self.folder, folder), self.model_name)
        copy._annotate()
        return copy

    def _annotate(self):
        rows = (
            {"text": text, "latent": str(self.folder / f"latent{row}.pt"), "text_fea": str(self.features(row))}
            for row, text in enumerate(CAPTIONS)
        )
        self.annotations.write_text("".join(json.dumps(row) + "\n" for row in rows))

    @property
    def common_flags(self):
        return ["--model_name", self.model_name, "--model_path", self.model, "--anno_file", self.annotations]

    def extract(self, *flags, ranks=1):
        self.script(EXTRACTOR, *self.common_flags, "--batch_size", 1, *flags, ranks=ranks)

    def script(self, *command, ranks=1):
        self.server.run(jobs.script, command[0], command[1:], folder=self.tree, ranks=ranks)

    def train(self, *flags, ranks=1, tree=None, job=jobs.train):
        """The weights that the entry script saved, and for each rank the rows that dropout picked at each step."""
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as output:
            flags = [*self.common_flags, *FLAGS.split(), "--output_dir", output, *flags]
            picked = self.server.run(job, ENTRY, flags, folder=tree or self.tree, ranks=ranks)
            (saved,) = Path(output).glob("checkpoint-*/pytorch_model.bin")
            return torch.load(saved), picked

    def encode(self, caption):
        return self.server.run(jobs.encode, self.model, self.model_name, caption, folder=self.tree)[0]
