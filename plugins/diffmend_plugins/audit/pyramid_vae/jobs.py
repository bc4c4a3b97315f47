"""The scenarios of the VAE's trainer. Users type their names, so the names stay."""

from __future__ import annotations

from typing import NamedTuple

from diffmend_plugins.audit.pyramid_vae.data import EXACT, FORMATS, LONG, MISSING

EPOCHS, STEPS = 2, 3  # of four clips, so that the first epoch ends in the middle of a pass
NEVER = 1000  # a step that no run reaches
FIRST_STAGE = "{first}"  # in a flag, it stands for the checkpoint of the job's first stage
USUAL = (
    f"--num_workers 0 --resolution 16 --batch_size 1 --max_frames 9 --epochs {EPOCHS} --iters_per_epoch {STEPS} "
    f"--warmup_epochs 0 --lr 1e-3 --lr_disc 2e-3 --disc_start {NEVER}"
)
_GAN = "--add_discriminator --disc_start 0 --resolution 48 --max_frames 1"  # it takes no smaller picture
_MIXED = "--use_image_video_mixed_training"
_SAVING = "--save_ckpt_freq 1"
_LAUNCHED = (
    "--num_workers 1 --model_dtype bf16 --disc_start 250000 --kl_weight 1e-12 --pixelloss_weight 10 --disc_weight 0.5 "
    "--opt_betas 0.9 0.95 --seed 42 --weight_decay 1e-3 --clip_grad 1 --lr 1e-4 --lr_disc 1e-4 --warmup_epochs 1"
)
_STAGE_1 = f"{_LAUNCHED} {_MIXED} --image_mix_ratio 0.1 --max_frames 17"
_SHARED_CLIPS = "--use_context_parallel --context_size 2"


class Job(NamedTuple):
    name: str
    about: str
    flags: tuple[str, ...] = ()  # beyond the usual ones
    ranks: int = 1
    data: str = LONG
    reference: tuple[str, ...] | None = None  # the flags of the run that it is held against
    like: str = ""  # that run in words, if the job must give its weights
    resumes: bool = False  # from that run's first epoch
    must_act: str = ""  # a flag that must give it other weights than that run
    first_stage: tuple[str, ...] | None = None  # the flags of a run whose checkpoint it starts from
    shares_output: bool = True  # with that stage
    may_refuse: str = ""  # words of a reason for which it may stop
    ambient: int = 0  # picks the random state that the process starts in


def _words(flags: str) -> tuple[str, ...]:
    return tuple(flags.split())


def _job(name: str, about: str, flags: str = "", ranks: int = 1) -> Job:
    return Job(name, about, _words(flags), ranks)


def _resumed(name: str, about: str, flags: str = "", ranks: int = 1) -> Job:
    job = _job(name, about, f"{flags} {_SAVING}", ranks)
    return job._replace(reference=job.flags, like="a run that never stopped", resumes=True)


def _acting(flags: str, beside: str = "") -> Job:
    flag = flags.split()[0]
    return _job(flags, "", f"{beside} {flags}")._replace(reference=_words(beside), must_act=flag)


_JOBS = [
    _job("plain", "4 clips in batches of 2, with the default --disc_start", "--disc_start 0 --batch_size 2"),
    _job("ranks", "two ranks", ranks=2),
    _job("mixed", "clips on one rank and images on another", _MIXED, 2),
    _job("mixed1", "clips and images on one rank, or its refusal", _MIXED)._replace(may_refuse=_MIXED),
    _job("context", "each clip shared out over two ranks", f"{_SHARED_CLIPS} --max_frames 17", 2),
    _job("frames", "clips of 5 frames, or their refusal", "--max_frames 5")._replace(may_refuse="--max_frames"),
    _job("gan", "a discriminator, on two ranks", _GAN, 2),
    _job("gan+late", "a discriminator that starts at the third step", f"{_GAN} --disc_start 2"),
    _job("pixels", "no perceptual loss", "--perceptual_weight 0"),
    _job("frozen", "--freeze_encoder", "--freeze_encoder"),
    _job("warm", "a warm-up of both learning rates", f"{_GAN} --warmup_steps 3 --warmup_lr 5e-4"),
    _job("clip", "a tiny --clip_grad", f"{_GAN} --clip_grad 0.001"),
    _job("seed", "the same seed in another process")._replace(
        reference=(), like="another run with that seed", ambient=1
    ),
    _resumed("resume", "stopped and resumed in the middle of a pass over the clips"),
    _resumed("res+pass", "resumed at the end of a pass", "--iters_per_epoch 4"),
    _resumed("res+r", "resumed on two ranks, one of them with images", _MIXED, 2),
    _resumed("res+workers", "resumed with a loader's workers", "--num_workers 2")._replace(data=EXACT),
    _resumed("res+gan", "resumed before the discriminator starts", f"{_GAN} --disc_start 4"),
    _resumed("res+fp16", "resumed in float16, with a discriminator", f"{_GAN} --model_dtype fp16"),
    _job(
        "formats", "16-bit, palette, CMYK, transparent and rotated pictures", f"{_MIXED} --image_mix_ratio 1"
    )._replace(data=FORMATS),
    _job("missing", "half of the clips are missing, or its refusal")._replace(
        data=MISSING, may_refuse="failed to load"
    ),
    _job("stage1", "the first command of the launch script", _STAGE_1, 2),
    _job(
        "stage2",
        "the second command of the launch script, after the first",
        f"{_LAUNCHED} {_SHARED_CLIPS} --image_mix_ratio 0 --max_frames 33 --pretrained_vae_weight {FIRST_STAGE}",
        2,
    )._replace(first_stage=_words(_STAGE_1)),
]
EACH_FLAG = Job("flags", "each flag alone, with the others at their defaults")
JOBS = {job.name: job for job in (*_JOBS, EACH_FLAG)}

# --not_add_normalize is left out: it asks for pixels from 0 to 1, which `watch` reports.
_ALONE = """
    --kl_weight=1 --pixelloss_weight=5 --perceptual_weight=5 --logvar_init=3 --seed=1 --min_lr=0
    --opt_eps=0.1 --weight_decay=0.5 --weight_decay_end=0.5 --ema_update --eval --opt=adam --opt=sgd --opt=rmsprop
""".split()
FLAG_JOBS = [_acting(switch.replace("=", " ")) for switch in _ALONE]
FLAG_JOBS += [_acting("--opt_betas 0.5 0.5"), _acting("--disc_weight 5", _GAN)]
