"""Reads a run's output, in a forked process with one set of libraries."""

from importlib import import_module

from safetensors.torch import load_file

from diffmend_plugins.audit.forked import find_local_loras
from diffmend_plugins.tracer.output import pipeline_of, tensors_in
from diffmend_plugins.tracer.watcher import rounded, weights_in


def lengths_in(output):
    return {name: float(tensor.float().norm()) for name, tensor in tensors_in(output).items()}


def left_out_by_pipeline(family, base, output):
    find_local_loras()
    held = weights_in(pipeline_of(output, import_module(family).MODEL, base))
    saved = load_file(output / "pytorch_lora_weights.safetensors")
    return [name for name, weight in saved.items() if held.isdisjoint(rounded([weight]))]
