"""A tiny VAE, clips and images of one grey each, and the VAE's trainer run on them."""

import json
import shutil
import subprocess

import cv2
import numpy

from diffmend_plugins.tiny.pyramid_flow import save_vae_and_loss
from tests.upstream.pyramid_flow import vae_forked

VAE_ENTRY = "train/train_video_vae.py"
ROWS = 8  # the clips are numbered from 1, and the images follow them
SMALL = "--num_workers 0 --resolution 16 --batch_size 1 --epochs 1 --iters_per_epoch 2 --warmup_epochs 0"
USUAL = f"{SMALL} --max_frames 9 --lr 1e-3 --clip_grad 1 --disc_start 100"
DISCRIMINATOR = "--add_discriminator --resolution 48 --max_frames 1 --lr_disc 1e-3"  # it takes no smaller picture


class VaeWorkspace:
    def __init__(self, server, tree, models, folder):
        """`models` is a folder that `save_models` has filled."""
        self.server, self.tree, self.folder = server, tree, folder
        self.vae, self.lpips = models / "vae", models / "lpips.pth"
        self.clips, self.images, self.output = folder / "clips.jsonl", folder / "images.jsonl", folder / "output"
        folder.mkdir()
        clips, images = [], []
        for row in range(1, ROWS + 1):
            clips.append({"video": str(folder / f"{row}.avi")})
            video = cv2.VideoWriter(clips[-1]["video"], cv2.VideoWriter_fourcc(*"MJPG"), 24, (16, 16))
            for _ in range(33):
                video.write(_grey(row))
            video.release()
            images.append({"image": str(folder / f"{row}.png")})
            cv2.imwrite(images[-1]["image"], _grey(ROWS + row))
        for file, rows in ((self.clips, clips), (self.images, images)):
            file.write_text("".join(json.dumps(row) + "\n" for row in rows))

    @property
    def paths(self):
        models = ["--model_path", self.vae, "--lpips_ckpt", self.lpips]
        return [*models, "--video_anno", self.clips, "--image_anno", self.images, "--output_dir", self.output]

    def start(self, flags, ranks=1, job=vae_forked.train):
        """What each rank did."""
        return self.server.run(job, VAE_ENTRY, flags, folder=self.tree, ranks=ranks)

    def run(self, flags="", *more, fresh=True, **options):
        """Unless `fresh`, earlier checkpoints stay."""
        if fresh:
            shutil.rmtree(self.output, ignore_errors=True)
        return self.start([*self.paths, *f"{USUAL} {flags}".split(), *more], **options)

    def stages(self):
        """The flags of both commands of upstream's launch script, cut down to this model and data."""
        recorder = 'torchrun() { echo "$@"; }; source "$0"'
        script = self.tree / "scripts" / "train_causal_video_vae.sh"
        lines = subprocess.check_output(["bash", "-c", recorder, script], text=True).splitlines()
        first, second = ([*line.partition(VAE_ENTRY)[2].split(), *SMALL.split(), *self.paths] for line in lines)
        return first, [*second, "--pretrained_vae_weight", self.output / "checkpoint.pth"]


def save_models(server, tree, folder):
    server.run(save_vae_and_loss, folder / "vae", folder / "lpips.pth", folder=tree)
    return folder


def _grey(row):
    return numpy.full((16, 16, 3), vae_forked.GREY_STEP * row, numpy.uint8)
