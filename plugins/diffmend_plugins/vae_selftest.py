"""Tests a VAE on latents that are known to be good: python -m diffmend_plugins.vae_selftest VAE"""

from __future__ import annotations

import copy
import math
import sys
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.vae import image_health, vae_in_float32

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}


class Decoded(NamedTuple):
    pixels: torch.Tensor
    psnr: float  # against the picture, in dB; NaN if the decode is not finite
    first_overflow: str | None


def known_picture(size: int) -> torch.Tensor:
    """A sky, a sun and hills, [3, size, size] in [-1, 1]: smooth areas, edges and colour, with nothing to download."""
    y, x = torch.meshgrid(torch.linspace(0, 1, size), torch.linspace(0, 1, size), indexing="ij")
    picture = torch.stack([0.25 + 0.5 * y, 0.45 + 0.35 * y, 0.95 - 0.1 * y])
    layers = [
        (0.14 - ((x - 0.7) ** 2 + (y - 0.28) ** 2).sqrt(), (1.0, 0.85, 0.25)),
        (y - 0.6 - 0.08 * torch.sin(7 * x), (0.25, 0.55, 0.25)),
        (y - 0.8 - 0.06 * torch.cos(5 * x), (0.35, 0.2, 0.1)),
    ]
    for inside, colour in layers:
        picture = picture.lerp(torch.tensor(colour).view(3, 1, 1), torch.sigmoid(inside * size))
    return 2 * picture - 1


def psnr(pixels: torch.Tensor, picture: torch.Tensor) -> float:
    error = (pixels.float().clamp(-1, 1) - picture).square().mean().item()
    return 10 * math.log10(4 / error) if error else math.inf


def self_test(vae: Any, picture: torch.Tensor) -> dict[str, Decoded]:
    """Encodes the picture in float32, and decodes those latents with a copy of the VAE in each dtype."""
    is_video = any(isinstance(module, torch.nn.Conv3d) for module in vae.modules())
    with vae_in_float32(vae):
        encoded = vae.encode((picture[None, :, None] if is_video else picture[None]).to(vae.device))[0]
    latents = encoded if torch.is_tensor(encoded) else encoded.mode()
    if not latents.isfinite().all():
        raise ValueError("the encoder gives non-finite latents even in float32, so its weights are damaged")
    return {
        name: _decode(torch.nn.Module.to(copy.deepcopy(vae), dtype), latents.to(dtype), picture)
        for name, dtype in DTYPES.items()
    }


def _decode(vae: Any, latents: torch.Tensor, picture: torch.Tensor) -> Decoded:
    overflows: list[str] = []

    def watch(name: str, module: Any, inputs: Any, output: Any) -> None:
        if not overflows and torch.is_tensor(output) and not output.isfinite().all():
            overflows.append(name)

    for name, module in vae.named_modules():
        module.register_forward_hook(partial(watch, name))
    with torch.no_grad():
        pixels = vae.decode(latents)[0][0].float().cpu()
    pixels = pixels[:, 0] if pixels.ndim == 4 else pixels
    if pixels.shape != picture.shape:
        raise ValueError(f"it decodes {list(picture.shape)} to {list(pixels.shape)}; give a --size that 64 divides")
    return Decoded(pixels, psnr(pixels, picture) if pixels.isfinite().all() else math.nan, next(iter(overflows), None))


def side_by_side(panels: dict[str, torch.Tensor]) -> Image.Image:
    side, strip = max(256, next(iter(panels.values())).shape[-1]), 24
    sheet = Image.new("RGB", (side * len(panels), side + strip), "white")
    for index, (label, pixels) in enumerate(panels.items()):
        levels = ((pixels.nan_to_num(-1.0).clamp(-1, 1) + 1) * 127.5).round().byte().permute(1, 2, 0).numpy()
        sheet.paste(Image.fromarray(levels).resize((side, side), Image.Resampling.NEAREST), (index * side, strip))
        ImageDraw.Draw(sheet).text((index * side + 6, 6), label, fill="black")
    return sheet


def _load(name: str, subfolder: str | None) -> Any:
    import diffusers

    if Path(name).is_file():
        return diffusers.AutoencoderKL.from_single_file(name)
    if subfolder is None and Path(name, "vae").is_dir():
        subfolder = "vae"
    kind = diffusers.AutoencoderKL.load_config(name, subfolder=subfolder).get("_class_name", "AutoencoderKL")
    if not kind.startswith("Autoencoder") or not hasattr(diffusers, kind):
        raise ValueError(
            f"it is a {kind}, not a VAE that this diffusers knows; name the VAE's folder with --subfolder"
        )
    return getattr(diffusers, kind).from_pretrained(name, subfolder=subfolder)


def _picture(path: Path | None, size: int) -> torch.Tensor:
    if path is None:
        return known_picture(size)
    with Image.open(path) as image:
        levels = np.array(ImageOps.fit(ImageOps.exif_transpose(image).convert("RGB"), (size, size)))
    return torch.from_numpy(levels).permute(2, 0, 1) / 127.5 - 1


def main(arguments: Sequence[str] | None = None) -> int:
    parser = ToolParser(description=self_test.__doc__)
    parser.add_argument("vae", help="a VAE's or a pipeline's folder, a name on the Hugging Face Hub, or a single file")
    parser.add_argument("--subfolder", help="such as vae, for a whole pipeline on the Hub")
    parser.add_argument("--image", type=Path, help="a picture of your own; default: a drawn landscape")
    parser.add_argument("--size", type=int, default=512, help="of the picture's side, in pixels (default: 512)")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--out", type=Path, default=Path("vae_selftest.png"), help="default: vae_selftest.png")
    options = parser.read(arguments)
    if options.size < 8:
        parser.error(f"--size {options.size} is too small")
    if options.image and options.image.resolve() == options.out.resolve():
        parser.error("--out would overwrite --image")
    try:
        picture = _picture(options.image, options.size)
        results = self_test(_load(options.vae, options.subfolder).to(options.device).eval(), picture)
        panels = {"original": picture}
        for name, result in results.items():
            verdict = "non-finite" if math.isnan(result.psnr) else f"{result.psnr:.1f} dB"
            health = image_health(result.pixels)
            remark = f", looks like {health}" if health in ("blank", "noise") else ""
            print(f"{name:9} PSNR {verdict:11} first overflow: {result.first_overflow or 'none'}{remark}")
            panels[f"{name}: {verdict}"] = result.pixels
        options.out.parent.mkdir(parents=True, exist_ok=True)
        side_by_side(panels).save(options.out, "PNG")
    except (OSError, ValueError, RuntimeError) as error:
        print(f"error: cannot test {options.vae}: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    print(f"Wrote {options.out}")
    return int(any(result.first_overflow or math.isnan(result.psnr) for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
