"""Writes the Python lines that generate with an exported model folder, through upstream's own pipeline."""

from __future__ import annotations

from pathlib import Path
from typing import Mapping

_LINES = """\
# Save these lines in Pyramid-Flow's folder, put your own prompt in, and run them.
import torch
{imports}from pyramid_dit import PyramidDiTForVideoGeneration

# At a gamma of exactly 1/3 the covariance of the noise is singular, and stock Pyramid-Flow crashes on some processors.
model = PyramidDiTForVideoGeneration(
    {folder!a}, model_name={name!r}, model_variant={variant!a}, scheduler_gamma=0.33333,
)
model.vae.enable_tiling()
with torch.autocast("cuda", torch.bfloat16):
    frames = model.generate(
        "a red kite over a beach", width={width}, height={height}, temp={length},
        num_inference_steps=20, video_num_inference_steps=10, video_guidance_scale=5.0, cpu_offloading=True,
    )
{saving}
"""
_SIZES = {"384p": (640, 384), "768p": (1280, 768)}


def generating_lines(folder: Path, is_flux: bool, variant: str, logged: Mapping[str, str]) -> str:
    """At the size and length that the run trained, if it logged them, and else at the variant's."""
    is_image = variant.endswith("_image") and logged.get("task") != "t2v"
    video = logged if logged.get("task") == "t2v" else {}
    size = _SIZES.get(video.get("resolution", variant.rpartition("_")[2]), _SIZES["384p"])
    width, height = (1024, 1024) if is_image else size
    length = int(video["max_frames"]) if video.get("max_frames", "").isdecimal() else 16
    return _LINES.format(
        imports="" if is_image else "from diffusers.utils import export_to_video\n",
        folder=str(folder),
        name="pyramid_flux" if is_flux else "pyramid_mmdit",
        variant=variant,
        width=width,
        height=height,
        length=1 if is_image else length,
        saving='frames[0].save("sample.png")' if is_image else 'export_to_video(frames, "sample.mp4", fps=24)',
    )
