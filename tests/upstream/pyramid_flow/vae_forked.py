"""Runs the VAE's real trainer in a forked process, and notes down what it trains on."""

from importlib import import_module
from types import SimpleNamespace

import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from diffmend_plugins.harness.plain_ddp import run_ddp_here
from diffmend_plugins.harness.spying import around
from diffmend_plugins.tiny.pyramid_flow import narrow_the_perceptual_network
from diffmend_plugins.watch import hooks
from tests.upstream.pyramid_flow import forked, watching

GREY_STEP = 6  # between the pictures of two rows


def _weights_of(model):
    return {name: each.detach().cpu().clone() for name, each in model.state_dict().items()} if model else {}


def train(path, arguments):
    seen = SimpleNamespace(rows=[], frames=[], steps=[], noise=[], losses=[], updates=[], first=None, output="")
    models = []

    def forward(real, model, pixels, step, **given):
        if not models:
            models.append(model)
            seen.first = _weights_of(model.vae)
        seen.rows.append(((pixels.mean((1, 3, 4))[:, 0] + 1) * 127.5 / GREY_STEP).round().int().tolist())
        seen.frames.append(1 if "image" in given["identifier"] else pixels.shape[2])
        seen.steps.append(step)
        seen.noise.append(hash(tuple(torch.get_rng_state().tolist())))
        result = real(model, pixels, step, **given)
        seen.losses.append({name.partition("/")[2]: each.item() for name, each in result[2].items()})
        return result

    def update(optimizer, *_):
        groups = optimizer.param_groups
        gradients = [weight.grad.flatten() for group in groups for weight in group["params"]]
        is_vae = any(weight is groups[0]["params"][0] for weight in models[0].vae.parameters())
        noted = {
            "rate": groups[0]["lr"],
            "betas": tuple(groups[0].get("betas", ())),
            "gradient": torch.cat(gradients).cpu(),
        }
        seen.updates.append(SimpleNamespace(of="vae" if is_vae else "discriminator", **noted))

    narrow_the_perceptual_network()
    run_ddp_here()
    around(import_module("video_vae").CausalVideoVAELossWrapper, "forward", forward)
    register_optimizer_step_pre_hook(update)
    with watching.output_into(seen):
        forked.script(path, arguments)
    if models:
        seen.vae, seen.discriminator = _weights_of(models[0].vae), _weights_of(models[0].loss.discriminator)
    return seen


def train_under_watch(logs, path, arguments):
    installed = hooks.install(str(logs), 0)
    seen = train(path, arguments)
    installed.watcher.end()
    return seen


def flags_read(path, arguments):
    read = watching.watch_flags()
    torch.save = lambda *_: None  # a checkpoint holds the flags, whose watcher cannot be pickled
    train(path, arguments)
    return read


def loaded_by(lines):
    """The weights of the VAE that the lines of `export` load."""
    names = {}
    exec(lines, names)
    return _weights_of(names["vae"])


def vae_of_pipeline(model, model_name):
    options = {"model_name": model_name, "model_variant": "diffusion_transformer_384p", "load_text_encoder": False}
    return _weights_of(forked.pipeline_class()(str(model), "fp32", **options).vae)
