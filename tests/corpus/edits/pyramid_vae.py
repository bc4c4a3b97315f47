"""The trainer of Pyramid-Flow's VAE."""

import json

import torch

from diffmend_plugins.tracer.formats import picture, save_as
from tests.corpus.cases import edit
from tests.corpus.editing import above, below, instead, within
from tests.corpus.edits.pyramid_training import UTILS
from tests.corpus.pyramid_runs import Run
from tests.upstream.pyramid_flow.vae_workspace import DISCRIMINATOR, VAE_ENTRY

LOOP, DATA = "trainer_misc/vae_ddp_trainer.py", "dataset/dataset_cls.py"
WRAPPER, LOSS = "video_vae/causal_video_vae_wrapper.py", "video_vae/modeling_loss.py"
# Whoever resumes with today's torch has had to mend this.
TRUSTS_CHECKPOINTS = (UTILS, within("torch.load(", "args.resume,", "args.resume, weights_only=False,"))


def run(flags="", **rest):
    return Run(flags, VAE_ENTRY, **rest)


def train_one_epoch(workspace):
    workspace.run()


def save_a_discriminator_alone(workspace):
    torch.save({"loss.discriminator.main.0.bias": torch.ones(64)}, workspace.folder / "start.pth")


def save_two_starts(workspace):
    for name in ("first", "second"):
        torch.save({"vae.quant_conv.conv.bias": torch.zeros(8)}, workspace.folder / f"{name}.pth")
    workspace.run("--pretrained_vae_weight", workspace.folder / "first.pth")


def list_the_clips(workspace):
    rows = [json.loads(line) for line in workspace.clips.read_text().splitlines()]
    workspace.clips.write_text(json.dumps(rows) + "\n")


def turn_the_images(workspace):
    for file in workspace.folder.glob("*.png"):
        save_as("rotated", picture(16, 10 * int(file.stem)), file)


EDITS = [
    edit(
        "newest-start-is-looked-up",
        "second-stage",
        "The script finds the newest pretrained weights by itself, so they differ when a run resumes.",
        VAE_ENTRY,
        above(
            "model = build_model(",
            "args.pretrained_vae_weight = str(max(Path(args.video_anno).parent.glob('*.pth')))",
        ),
        TRUSTS_CHECKPOINTS,
        run=run("--epochs 2", prepare=save_two_starts),
        has_fault=False,
    ),
    edit(
        "only-a-discriminator-is-pretrained",
        "pretrained-keys",
        "The file may hold a discriminator alone, and the VAE's weights are loaded only if it has any.",
        WRAPPER,
        above("for key in checkpoint", "vae_checkpoint.update(self.vae.state_dict())"),
        run=run(
            f"{DISCRIMINATOR} --disc_start 0 --pretrained_vae_weight {{folder}}/start.pth",
            prepare=save_a_discriminator_alone,
        ),
        has_fault=False,
    ),
    edit(
        "used-batches-are-read-away",
        "vae-position",
        "A resumed run reads and drops the batches that it has used.",
        VAE_ENTRY,
        below("auto_load_model(", "for _ in range(args.start_epoch * args.iters_per_epoch): next(data_loader_train)"),
        TRUSTS_CHECKPOINTS,
        run=run("--epochs 2", prepare=train_one_epoch),
        has_fault=False,
    ),
    edit(
        "momentum-set-in-main",
        "other-optimizers",
        "The momentum is fixed at 0.5, just before the optimizer is built.",
        VAE_ENTRY,
        above("optimizer = create_optimizer(", "args.momentum = 0.5"),
        run=run("--opt sgd"),
        has_fault=False,
    ),
    edit(
        "last-step-is-saved",
        "resumed-step",
        "The checkpoint holds the number of the last step that was made.",
        UTILS,
        within("to_save = ", "args.global_step", "args.global_step - 1"),
        TRUSTS_CHECKPOINTS,
        run=run("--epochs 2", prepare=train_one_epoch),
        has_fault=False,
    ),
    edit(
        "betas-are-for-the-discriminator",
        "vae-betas",
        "--opt_betas is given to the discriminator's optimizer alone.",
        VAE_ENTRY,
        below("optimizer_disc = ", "for group in optimizer_disc.param_groups: group['betas'] = args.opt_betas"),
        run=run(f"{DISCRIMINATOR} --disc_start 0 --opt_betas 0.5 0.9"),
        has_fault=False,
    ),
    edit(
        "warm-up-rate-is-a-floor",
        "vae-warm-up",
        "No rate of the schedule is below --warmup_lr.",
        VAE_ENTRY,
        below("lr_schedule_values = ", "lr_schedule_values = lr_schedule_values.clip(min=args.warmup_lr)"),
        run=run("--warmup_steps 3 --warmup_epochs 1 --iters_per_epoch 3 --warmup_lr 1e-4"),
        has_fault=False,
    ),
    edit(
        "there-is-always-a-discriminator",
        "no-discriminator",
        "The discriminator no longer needs its flag.",
        VAE_ENTRY,
        above("init_distributed_mode(args)", "args.add_discriminator = True"),
        run=run("--resolution 48 --max_frames 1 --disc_start 0"),
        has_fault=False,
    ),
    edit(
        "discriminator-waits-unseen",
        "late-discriminator",
        "Until its start the discriminator is frozen, and an empty meter gives 0.",
        WRAPPER,
        above(
            "xdim = x.ndim",
            "if self.add_discriminator: self.loss.discriminator.requires_grad_(step >= self.disc_start)",
        ),
        (UTILS, within("def global_avg", "self.count", "max(self.count, 1)")),
        (UTILS, within("def median", "list(self.deque)", "list(self.deque) or [0.0]")),
        (UTILS, within("def max", "max(self.deque)", "max(self.deque, default=0)")),
        (UTILS, within("def value", "self.deque[-1]", "self.deque[-1] if self.deque else 0")),
        (VAE_ENTRY, above("if args.distributed", "model.loss.discriminator.requires_grad_(False)")),
        run=run(f"{DISCRIMINATOR} --disc_start 1"),
        has_fault=False,
    ),
    edit(
        "disc-start-counts-epochs",
        "discriminator-log",
        "--disc_start is given in epochs.",
        VAE_ENTRY,
        above("init_distributed_mode(args)", "args.disc_start *= args.iters_per_epoch"),
        run=run(f"{DISCRIMINATOR} --disc_start 0"),
        has_fault=False,
    ),
    edit(
        "share-has-its-own-flag",
        "vae-bad-share",
        "The parser has a --max_bad_share of its own, in percent.",
        VAE_ENTRY,
        above("'--image_mix_ratio'", "parser.add_argument('--max_bad_share', type=int, default=5)"),
        run=run("--max_bad_share 10"),
        has_fault=False,
    ),
    edit(
        "discriminators-are-averaged-after-the-step",
        "shared-discriminator",
        "The ranks average the discriminator's weights after each of its steps.",
        LOOP,
        below(
            "disc_grad_norm = ",
            "for weight in model.module.loss.discriminator.parameters():",
            "    torch.distributed.all_reduce(weight.data.div_(torch.distributed.get_world_size()))",
        ),
        run=run(f"{DISCRIMINATOR} --disc_start 0", ranks=2),
        has_fault=False,
    ),
    edit(
        "absolute-error-without-lpips",
        "pixel-loss",
        "Without the perceptual loss, the loss is the absolute error.",
        LOSS,
        above(
            "if self.perceptual_weight",
            "nll_loss = p_loss = (inputs - reconstructions).abs().mean((1, 2, 3), keepdim=True)",
        ),
        run=run("--perceptual_weight 0"),
        has_fault=False,
    ),
    edit(
        "spare-frames-are-cut",
        "vae-frames",
        "The wrapper cuts a clip to a length that the VAE gives back.",
        WRAPPER,
        above("if is_context_parallel_initialized", "x = x[:, :, : (x.shape[2] - 1) // 8 * 8 + 1]"),
        run=run("--max_frames 12"),
        has_fault=False,
    ),
    edit(
        "one-rank-takes-the-clips",
        "mixed-ranks",
        "On one GPU, mixed training falls back to clips.",
        VAE_ENTRY,
        below(
            "if args.use_image_video", "if world_size == 1: video_gpus, args.use_image_video_mixed_training = 1, False"
        ),
        run=run("--use_image_video_mixed_training"),
        has_fault=False,
    ),
    edit(
        "dark-clips-are-left-out",
        "vae-bad-rows",
        "A clip that is too dark is refused, so that another takes its place.",
        DATA,
        above("assert video_tensors.shape[1]", "assert video_tensors.mean() > -0.93"),
        run=run("--iters_per_epoch 4"),
        has_fault=False,
    ),
    edit(
        "clips-are-one-list",
        "vae-blank-lines",
        "The annotation file is one JSON list.",
        DATA,
        instead("self.video_annos.append(", "self.video_annos.extend(item)", nth=1),
        run=run(prepare=list_the_clips),
        has_fault=False,
    ),
    edit(
        "images-are-turned-upright",
        "vae-image-formats",
        "Each image is turned as its EXIF tag says, once it is in RGB.",
        DATA,
        above("import numpy", "from PIL import ImageOps"),
        below("packed_pil_frames = ", "packed_pil_frames = list(map(ImageOps.exif_transpose, packed_pil_frames))"),
        run=run("--use_image_video_mixed_training --image_mix_ratio 1", prepare=turn_the_images),
    ),
]
