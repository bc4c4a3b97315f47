"""What runs in a forked process, where upstream's modules are those of one tree."""

import os
import warnings
from argparse import Namespace
from importlib import import_module

import cv2
import numpy
import torch
from accelerate import Accelerator

from diffmend_plugins.harness import flash
from diffmend_plugins.harness.cpu import do_without_cuda, multiply_in_float32
from diffmend_plugins.harness.device import autocast_device
from diffmend_plugins.harness.old_torch import complete_old_torch
from diffmend_plugins.harness.scripts import run_script
from diffmend_plugins.harness.sharding import allow_fsdp
from diffmend_plugins.harness.spying import after, around
from diffmend_plugins.tiny.pyramid_flow import POOLED_WIDTH, TEXT_WIDTH, save_checkpoint, tiny_vae
from diffmend_plugins.watch import hooks

__all__ = ["save_checkpoint"]
FEATURES = ("prompt_embed", "prompt_attention_mask", "pooled_prompt_embed")
TEXT = ("prompt_embeds", "prompt_attention_mask", "pooled_prompt_embeds")


def pipeline_class():
    return import_module("pyramid_dit").PyramidDiTForVideoGeneration


def script(path, arguments):
    do_without_cuda()
    multiply_in_float32()
    torch.manual_seed(0)  # the latent extractor samples without a seed
    run_script(path, arguments)


def entry_script(path, arguments):
    def check_ranks(*_):
        # Ranks that each believe they are alone would make a proof on two ranks pass emptily.
        assert import_module("trainer_misc").get_world_size() == int(os.environ.get("WORLD_SIZE", 1))

    after(pipeline_class(), "__call__", check_ranks)
    if torch.__version__ < "2.2" and {"--use_fsdp", "--use_sequence_parallel"}.intersection(arguments):
        complete_old_torch()
    if "--use_fsdp" in arguments:
        allow_fsdp()
    if "--use_flash_attn" in arguments:
        for name in ("flux_modules.modeling_flux_block", "mmdit_modules.modeling_mmdit_block"):
            vars(import_module(f"pyramid_dit.{name}")).update(flash.FUNCTIONS)
    # With some releases, loading an encoder draws random numbers, which would give that run other noise.
    module = import_module(pipeline_class().__module__)
    for owner, name in ((module, "build_text_encoder"), (module.CausalVideoVAE, "from_pretrained")):
        setattr(owner, name, torch.random.fork_rng(devices=[])(getattr(owner, name)))
    script(path, arguments)


def train(path, arguments):
    picked = []
    after(pipeline_class(), "get_text_embeddings", lambda _, self, text, rows, device: picked.append(rows.tolist()))
    entry_script(path, arguments)
    return picked


def train_under_watch(logs, path, arguments):
    installed = hooks.install(str(logs), 0)
    entry_script(path, arguments)
    installed.watcher.end()


def train_with_other_draws(path, arguments, draws):
    """Something else takes this many random numbers before each step."""

    def step(real, *args, **kwargs):
        torch.rand(draws)
        return real(*args, **kwargs)

    around(pipeline_class(), "__call__", step)
    return train(path, arguments)


def encode(model, model_name, caption):
    multiply_in_float32()
    pipeline = import_module(pipeline_class().__module__)
    encoder = pipeline.build_text_encoder(model_name, str(model), torch.bfloat16).to(torch.bfloat16)
    with torch.autocast(autocast_device(), torch.bfloat16):
        return dict(zip(FEATURES, encoder.cuda()([caption], "cuda")))


def bare_dropout(text, picked, null):
    """As in the report: an instance whose __init__ never ran. Returns the result, and the batch as it is afterwards."""
    pipeline = object.__new__(pipeline_class())
    pipeline.load_text_encoder = False
    if null is not None:
        pipeline.null_text_embeds = null
    text = {key: value.cuda() for key, value in text.items()}
    return dict(zip(TEXT, pipeline.get_text_embeddings(text, torch.tensor(picked), "cuda"))), text


class _Reached(Exception):
    pass


def _stop(*args, **kwargs):
    raise _Reached(args, kwargs)


def first_text(path, arguments):
    """The text of the entry script's first step, after dropout."""
    real = pipeline_class().get_text_embeddings
    pipeline_class().get_text_embeddings = lambda *given: _stop(*real(*given))
    try:
        script(path, arguments)
    except _Reached as reached:
        return dict(zip(TEXT, reached.args[0]))


def first_history(path, arguments):
    """For each row of the entry script's first batch, how many frames the transformer gets."""
    after(pipeline_class(), "get_vae_latent", lambda result, *_: _stop(*result[0]))
    try:
        entry_script(path, arguments)
    except _Reached as reached:
        return [sum(clip.shape[2] for clip in clips) for clips in reached.args[0]]


def decoded(latents, overflow=False, **options):
    """The frames of the real `decode_latent` with a tiny float16 VAE, the caller's latents afterwards, the warnings, and
    the frames of the same VAE in float32."""
    torch.manual_seed(0)
    vae, latents = tiny_vae(channels=4).cuda(), latents.cuda()
    if overflow:
        vae.decoder.mid_block.resnets[0].conv1.conv.weight.data.sign_().mul_(60000)
    pipeline = object.__new__(pipeline_class())
    pipeline.vae_scale_factor, pipeline.vae_shift_factor = 0.5, -0.04
    pipeline.vae_video_scale_factor, pipeline.vae_video_shift_factor = 0.3, -0.2
    with torch.no_grad(), warnings.catch_warnings(record=True) as warned:
        warnings.simplefilter("always")
        pipeline.vae = vae.half().float()
        exact = pipeline.decode_latent(latents.float().clone())
        warned.clear()
        pipeline.vae = vae.half()
        with torch.autocast(autocast_device(), torch.float16):
            frames = pipeline.decode_latent(latents, **options)
    assert vae.dtype == torch.float16
    frames, exact = (torch.from_numpy(numpy.stack(each)).int() for each in (frames, exact))
    return frames, latents, [str(warning.message) for warning in warned], exact


def _predicted(model, dtype=None):
    """For one fixed input, with a frame of history. FSDP would cast it to `dtype`."""
    generator = torch.Generator().manual_seed(0)
    shapes = (1, 16, 1, 4, 4), (1, 16, 1, 8, 8), (1, 128, TEXT_WIDTH), (1, POOLED_WIDTH)
    past, now, text, pooled = (torch.randn(shape, generator=generator).to("cuda", dtype) for shape in shapes)
    given = {"encoder_hidden_states": text, "pooled_projections": pooled}
    given.update(encoder_attention_mask=torch.ones(1, 128, dtype=torch.long).cuda())
    with torch.no_grad(), torch.autocast(autocast_device(), torch.bfloat16):
        return (
            model(sample=[[past, now]], timestep_ratio=torch.tensor([512.0]).to("cuda", dtype), **given)[0]
            .float()
            .cpu()
        )


def predictions_after_training(path, arguments):
    """Of the trainer's own model and of its average, before the process group ends."""
    held, predictions = {}, {}

    def predict(real, accelerator):
        average = held["average"].to(torch.bfloat16)  # as inference loads it
        predictions.update(weights=_predicted(held["runner"].dit), average=_predicted(average, torch.bfloat16))
        real(accelerator)

    loop = "train_one_epoch_with_fsdp"
    after(
        import_module("trainer_misc"),
        loop,
        lambda _, runner, average, *__: held.update(runner=runner, average=average),
    )
    around(Accelerator, "end_training", predict)
    entry_script(path, arguments)
    return predictions


def prediction_of(model, model_name, is_sharded):
    """The average in bfloat16, and the weights as the trainer computes: so too under FSDP, but else in float32."""
    multiply_in_float32()
    options = {"model_name": model_name, "model_variant": "diffusion_transformer_384p", "load_text_encoder": False}
    half, full = (
        pipeline_class()(str(model), use_mixed_training=mixed, **options).dit.cuda() for mixed in (False, True)
    )
    average = _predicted(half, torch.bfloat16)
    return {"average": average, "weights": average if is_sharded else _predicted(full)}


def _round_unluckily():
    """Whatever this processor does, a singular matrix now has no Cholesky factor: it loses a few units in the last place."""

    def factor(real, matrix, *args, **kwargs):
        return real(matrix - 4 * torch.finfo(matrix.dtype).eps * torch.eye(matrix.shape[-1]), *args, **kwargs)

    for name in ("cholesky", "cholesky_ex"):
        around(torch.linalg, name, factor)


def generated(lines, folder):
    """Runs what `export` printed, for 9 small frames in one step a stage, and reads the video back."""
    _round_unluckily()
    small = {"width": 64, "height": 64, "temp": 2, "num_inference_steps": 1, "video_num_inference_steps": 1}
    around(pipeline_class(), "generate", lambda real, *args, **given: real(*args, **{**given, **small}))
    around(
        torch.autocast, "__init__", lambda real, self, _, *args, **given: real(self, autocast_device(), *args, **given)
    )
    multiply_in_float32()
    os.chdir(folder)
    exec(lines, {})
    video = cv2.VideoCapture("sample.mp4")
    assert video.get(cv2.CAP_PROP_FPS) == 24
    return torch.from_numpy(numpy.stack([video.read()[1] for _ in range(int(video.get(cv2.CAP_PROP_FRAME_COUNT)))]))


def block_noise(gamma):
    """Rows of the four values of a block."""
    torch.distributions.Distribution.set_default_validate_args(False)  # as in the report; else it is a ValueError
    torch.manual_seed(0)
    pipeline = object.__new__(pipeline_class())
    pipeline.scheduler = import_module("diffusion_schedulers").PyramidFlowMatchEulerDiscreteScheduler(gamma=gamma)
    return pipeline.sample_block_noise(1, 1, 10_000, 2, 2).reshape(-1, 4)


def positions_trained(ranks, group, frames):
    """For each stage, the temporal positions that these ranks reach in as many turns as there are frames."""
    module, reached = import_module(pipeline_class().__module__), []
    for rank in range(ranks):
        module.get_rank = lambda rank=rank: rank
        pipeline = object.__new__(pipeline_class())
        vars(pipeline).update(max_temporal_length=frames, frame_per_unit=1, video_sync_group=group, accumulate_steps=0)
        reached += [pipeline.sample_stage_length(3) for _ in range(frames)]
    return [sorted(set(stage)) for stage in zip(*reached)]


def for_each(job, cases):
    return [job(*case) for case in cases]


def _runner(model, model_name):
    options = {"model_name": model_name, "model_variant": "diffusion_transformer_384p", "use_mixed_training": True}
    options.update(load_text_encoder=False, load_vae=False, sample_ratios=[1, 2, 1])
    return pipeline_class()(str(model), max_temporal_length=2, video_sync_group=1, **options)


def _one_step(runner, accelerator, batch):
    """Runs upstream's training loop until something calls `_stop`, and returns the arguments of that call."""
    optimizer = torch.optim.SGD(runner.dit.parameters(), lr=0)
    args = Namespace(gradient_accumulation_steps=1, batch_size=4)
    train_one_epoch = import_module("trainer_misc").train_one_epoch_with_fsdp
    try:
        train_one_epoch(runner, None, accelerator, "bf16", iter([batch]), optimizer, None, "cpu", 0, args=args)
    except _Reached as reached:
        return reached.args
    raise AssertionError("the step ended without the call")


def model_input(model, model_name, batch, seed, rate, null=None):
    """The text that reaches the transformer in one real training step."""
    runner = _runner(model, model_name)
    runner.cfg_rate, runner.null_text_embeds = rate, null
    runner.dit.cuda().forward = _stop
    accelerator = Accelerator()
    torch.manual_seed(seed)
    _, given = _one_step(runner, accelerator, batch)
    return dict(
        zip(TEXT, (given["encoder_hidden_states"], given["encoder_attention_mask"], given["pooled_projections"]))
    )


def runner_input(batch):
    """What the training loop hands to the runner, on an accelerator that is not the CPU."""

    class Elsewhere(Accelerator):
        device = torch.device("meta")

    class Runner:
        dit = torch.nn.Linear(1, 1)
        __call__ = _stop

    (_, video, text, *rest), keywords = _one_step(Runner(), Elsewhere(cpu=True), batch)
    return video, text, rest[0] if rest else keywords["identifier"]
