"""Makes pipelines generate small images in one step. It changes classes for good, so use it in a forked process only."""

from __future__ import annotations

import inspect
from typing import Any

from accelerate import PartialState
from diffusers import DiffusionPipeline

from diffmend_plugins.harness.forkserver import is_gpu_real
from diffmend_plugins.harness.spying import after, around

_SMALL = {
    "height": 32,
    "width": 32,
    "max_area": 32 * 32,
    "num_frames": 9,
    "num_inference_steps": 1,
    "guidance_schedule": [1.0],
    "max_sequence_length": 48,
    "use_resolution_binning": False,
    "_auto_resize": False,
}


def _move(_: object, pipeline: Any, **__: Any) -> None:
    pipeline.to(PartialState().device)


def generate_little() -> None:
    shrunk: set[type] = set()

    def generate(real: Any, pipeline: Any, *args: Any, **kwargs: Any) -> Any:
        taken = inspect.signature(real).parameters
        small = {name: value for name, value in _SMALL.items() if name in taken}
        if "Prior" in type(pipeline).__name__:  # whose scheduler cannot make just one step
            small["num_inference_steps"] = 2
        return real(pipeline, *args, **{**kwargs, **small})

    def shrink(_: object, pipeline: Any) -> None:
        if type(pipeline) not in shrunk:
            shrunk.add(type(pipeline))
            around(type(pipeline), "__call__", generate)
            # Offloading refuses a machine without a GPU. In old releases, the base class lacks it.
            if not is_gpu_real() and hasattr(pipeline, "enable_model_cpu_offload"):
                around(type(pipeline), "enable_model_cpu_offload", _move)

    after(DiffusionPipeline, "register_modules", shrink)
