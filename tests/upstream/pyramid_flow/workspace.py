"""A tiny checkpoint and data set, and upstream's scripts run on them."""

import json
import shutil
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy
import torch

from tests.upstream.pyramid_flow import forked, watching

EXTRACTOR, ENTRY = "tools/extract_text_features.py", "train/train_pyramid_flow.py"
LATENT_EXTRACTOR = "tools/extract_video_vae_latents.py"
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
        self.output = folder / "output"

    def latent(self, row):
        return self.folder / f"latent{row}.pt"

    def features(self, row):
        return self.folder / "features" / str(row % 2) / f"{row}.pt"

    def make_model(self, heads=1):
        shutil.rmtree(self.model, ignore_errors=True)
        self.server.run(forked.save_checkpoint, self.model, self.model_name, heads, folder=self.tree)

    def fill(self):
        self.make_model()
        generator = torch.Generator().manual_seed(0)
        for row in range(len(CAPTIONS)):
            torch.save(0.5 * torch.randn(1, 16, 2, 48, 80, generator=generator), self.latent(row))
        self.annotate(self.rows())

    def copy_to(self, folder, tree=None):
        copy = Workspace(self.server, tree or self.tree, shutil.copytree(self.folder, folder), self.model_name)
        copy.annotate(copy.rows())
        return copy

    def rows(self):
        return [
            {"text": text, "latent": str(self.latent(row)), "text_fea": str(self.features(row))}
            for row, text in enumerate(CAPTIONS)
        ]

    def mix_lengths(self):
        for row in range(0, len(CAPTIONS), 3):
            torch.save(torch.load(self.latent(row))[:, :, :1].clone(), self.latent(row))

    def image_rows(self, count):
        """Square and wide ones in turn, which fall into two buckets."""
        for row in range(count):
            cv2.imwrite(str(self.folder / f"{row}.png"), _pixels(row, 48, 80 if row % 2 else 48))
        return [{"text": CAPTIONS[row], "image": str(self.folder / f"{row}.png")} for row in range(count)]

    def video_rows(self, count, frames=9):
        """Their latents and features are yet to be made, in folders that do not exist."""
        for row in range(count):
            video = cv2.VideoWriter(str(self.folder / f"{row}.avi"), cv2.VideoWriter_fourcc(*"MJPG"), 24, (80, 48))
            for _ in range(frames):
                video.write(_pixels(row, 48, 80))
            video.release()
        paths = {"video": "{}.avi", "latent": "new/latents/{}.pt", "text_fea": "new/features/{}.pt"}
        return [
            {"text": CAPTIONS[row], **{key: str(self.folder / path.format(row)) for key, path in paths.items()}}
            for row in range(count)
        ]

    def annotate(self, rows, untidy=False):
        lines = [json.dumps(row) for row in rows]
        text = "\ufeff\r\n" + "\r\n \t\r\n".join(lines) + "\r\n\r\n" if untidy else "\n".join([*lines, ""])
        self.annotations.write_bytes(text.encode())

    @property
    def common_flags(self):
        return ["--model_name", self.model_name, "--model_path", self.model, "--anno_file", self.annotations]

    def extract(self, *flags, ranks=1):
        self.script(EXTRACTOR, *self.common_flags, "--batch_size", 1, *flags, ranks=ranks)

    def script(self, *command, ranks=1):
        self.server.run(forked.script, command[0], command[1:], folder=self.tree, ranks=ranks)

    def train(self, *flags, ranks=1, tree=None, job=forked.train):
        """The weights that the entry script saved, and for each rank the rows that dropout picked at each step."""
        with tempfile.TemporaryDirectory(dir=self.folder.parent) as output:
            flags = [*self.common_flags, *FLAGS.split(), "--output_dir", output, *flags]
            picked = self.server.run(job, ENTRY, flags, folder=tree or self.tree, ranks=ranks)
            (saved,) = Path(output).glob("checkpoint-*/pytorch_model.bin")
            return torch.load(saved), picked

    def encode(self, caption):
        return self.server.run(forked.encode, self.model, self.model_name, caption, folder=self.tree)[0]

    def extract_latents(self, *flags, ranks=1):
        flags = ["--anno_file", self.annotations, "--batch_size", 1, "--width", 32, "--height", 32, *flags]
        self.script(LATENT_EXTRACTOR, "--model_path", self.model / "causal_video_vae", *flags, ranks=ranks)

    def extracted(self, script, *flags, ranks=1, untidy=False):
        """Every tensor that either extractor makes of two new videos."""
        shutil.rmtree(self.folder / "new", ignore_errors=True)
        (self.folder / "new" / "latents").mkdir(parents=True)
        rows = self.video_rows(2)
        self.annotate(rows, untidy)
        if script == LATENT_EXTRACTOR:
            self.extract_latents(*flags, ranks=ranks)
            return {row["latent"]: torch.load(row["latent"]) for row in rows}
        self.extract(*flags, ranks=ranks)
        return {(row["text"], key): value for row in rows for key, value in torch.load(row["text_fea"]).items()}

    def run(self, *flags, without=(), ranks=1, tree=None, fresh=True, **options):
        """What each rank did, as `watching.train` saw it. Unless `fresh`, earlier checkpoints stay."""
        if fresh:
            shutil.rmtree(self.output, ignore_errors=True)
        usual = [
            word for flag in FLAGS.split("--")[1:] if flag.split()[0] not in without for word in f"--{flag}".split()
        ]
        flags = [*self.common_flags, *usual, "--output_dir", self.output, *flags]
        job = partial(watching.train, **{"null": self.null, **options})
        return self.server.run(job, ENTRY, flags, folder=tree or self.tree, ranks=ranks)

    def weights(self, step=STEPS):
        (saved,) = {*(self.output / f"checkpoint-{step}").glob("pytorch_model*.bin")} - {self.average(step)}
        return torch.load(saved, map_location="cpu")

    def averaged(self, step):
        return torch.load(self.average(step), map_location="cpu")

    def log_of(self, key):
        return [json.loads(line)[f"train_{key}"] for line in (self.output / "log.txt").read_text().splitlines()]

    def average(self, step=STEPS):
        return self.output / f"checkpoint-{step}" / "pytorch_model_ema.bin"

    def launch_flags(self, name, without=()):
        """Those of one of upstream's launch scripts, cut down to this model and data, and to two ranks."""
        recorder = 'torchrun() { printf "%s\\n" "$@"; }; source "$0"'
        words = subprocess.check_output(["bash", "-c", recorder, self.tree / "scripts" / name], text=True).split()
        flags = [word for word in words[words.index(ENTRY) + 1 :] if word not in without]
        smaller = "--task t2v --model_variant diffusion_transformer_384p --resolution 384p --num_workers 0"
        smaller += f" --video_sync_group 2 --warmup_steps 1 --epochs 1 --iters_per_epoch {STEPS}"
        return [*flags, *smaller.split(), *self.common_flags, "--output_dir", self.output]


def _pixels(seed, height, width):
    return numpy.random.default_rng(seed).integers(0, 256, (height, width, 3), dtype=numpy.uint8)
