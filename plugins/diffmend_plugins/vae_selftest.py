"""Tests both halves of a VAE in each precision, on a known picture: python -m diffmend_plugins.vae_selftest VAE"""

from __future__ import annotations

import copy
import math
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any, Callable, Iterator, NamedTuple, Sequence

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageOps
from torch.nn import functional
from torch.overrides import TorchFunctionMode

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.vae import image_health

DTYPES = {"float32": torch.float32, "bfloat16": torch.bfloat16, "float16": torch.float16}
_PRODUCTS = (functional.conv2d, functional.conv3d, functional.linear, functional.scaled_dot_product_attention)


class Result(NamedTuple):
    dtype: str
    pixels: torch.Tensor  # of the decode
    psnr: float  # against the picture, in dB; NaN if the decode is not finite
    encoder_overflow: str | None  # the first layer whose output is not finite
    decoder_overflow: str | None

    @property
    def quality(self) -> str:
        return "non-finite" if math.isnan(self.psnr) else f"{self.psnr:.1f} dB"

    @property
    def fails_to_decode(self) -> bool:
        return bool(self.decoder_overflow) or math.isnan(self.psnr)

    @property
    def is_sound(self) -> bool:
        return not (self.encoder_overflow or self.fails_to_decode)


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


class SumsInFloat32(TorchFunctionMode):
    """Works out each half-precision product in float32 and rounds the result, much as a GPU does.

    Most CPUs have no instructions for half precision, and take some 45 times as long without this.
    """

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if function not in _PRODUCTS or args[0].dtype == torch.float32:
            return function(*args, **kwargs)
        wide = {name: _widened(value) for name, value in kwargs.items()}
        return function(*map(_widened, args), **wide).to(args[0].dtype)


def _widened(value: Any) -> Any:
    return value.float() if torch.is_tensor(value) and value.is_floating_point() else value


def self_test(vae: Any, picture: torch.Tensor) -> Iterator[Result]:
    """Encodes a picture in each dtype, and decodes the latents of float32 in each."""
    is_video = any(isinstance(module, torch.nn.Conv3d) for module in vae.modules())
    batch = (picture[None, :, None] if is_video else picture[None]).to(vae.device)
    latents = None
    for name, dtype in DTYPES.items():
        cast = torch.nn.Module.to(copy.deepcopy(vae), dtype)
        _show_progress(f"Encoding in {name}")
        encoded, encoder_overflow = _watched(cast, cast.encode, batch.to(dtype))
        if latents is None:  # float32 comes first
            latents = encoded if torch.is_tensor(encoded) else encoded.mode()
            if not latents.isfinite().all():
                raise ValueError("the encoder gives non-finite latents even in float32, so its weights are damaged")
        _show_progress(f"Decoding in {name}")
        decoded, decoder_overflow = _watched(cast, cast.decode, latents.to(dtype))
        pixels = (decoded[0, :, 0] if is_video else decoded[0]).float().cpu()
        if pixels.shape != picture.shape:
            shapes = f"{list(picture.shape)} to {list(pixels.shape)}"
            raise ValueError(f"it decodes {shapes}; give a --size that 64 divides")
        quality = psnr(pixels, picture) if pixels.isfinite().all() else math.nan
        yield Result(name, pixels, quality, encoder_overflow, decoder_overflow)


def _show_progress(step: str) -> None:
    print(f"{step} ...", file=sys.stderr, flush=True)


def _watched(vae: Any, method: Callable[..., Any], tensor: torch.Tensor) -> tuple[Any, str | None]:
    """Return what the VAE's `encode` or `decode` gives, and the first layer whose output is not finite."""
    overflows: list[str] = []

    def watch(name: str, module: Any, inputs: Any, output: Any) -> None:
        if not overflows and torch.is_tensor(output) and not output.isfinite().all():
            overflows.append(name)

    with torch.no_grad(), ExitStack() as stack:
        for name, module in vae.named_modules():
            stack.enter_context(module.register_forward_hook(partial(watch, name)))
        if tensor.device.type == "cpu":
            stack.enter_context(SumsInFloat32())
        return method(tensor)[0], next(iter(overflows), None)


def _report_line(result: Result) -> str:
    remark = ", looks blank" if image_health(result.pixels) == "blank" else ""
    layers = ", ".join(filter(None, [result.encoder_overflow, result.decoder_overflow]))
    return f"{result.dtype:9} PSNR {result.quality:11} first overflow: {layers or 'none'}{remark}"


def advice(results: Sequence[Result]) -> list[str]:
    if results[0].fails_to_decode:
        return ["The decoder fails even in float32, so its weights are damaged. Download or convert the VAE again."]
    lines = []
    for result in results:
        if result.encoder_overflow:
            lines.append(f"In {result.dtype} the encoder overflows, which makes the training loss NaN.")
        if result.fails_to_decode:
            lines.append(f"In {result.dtype} the decoder overflows, which makes validation images black.")
    if not lines:
        return [
            "No dtype overflows. If the pictures look right, the fault is in your latents: check the sampler and the "
            "scaling factor. If they do not, the VAE has the wrong weights."
        ]
    sound = " or ".join(result.dtype for result in results if result.is_sound)
    return [
        *lines,
        f"Load this VAE in {sound}, and call it outside autocast. `diffmend scan` checks a script for that.",
    ]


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
    parser.add_argument("--size", type=int, help="of the picture's side, in pixels (default: 512, or 256 on a CPU)")
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--out", type=Path, default=Path("vae_selftest.png"), help="default: vae_selftest.png")
    options = parser.read(arguments)
    if options.size is None:
        options.size = 256 if options.device == "cpu" else 512
    if options.size < 8:
        parser.error(f"--size {options.size} is too small")
    if options.image and options.image.resolve() == options.out.resolve():
        parser.error("--out would overwrite --image")
    try:
        picture = _picture(options.image, options.size)
        _show_progress(f"Loading {options.vae}")
        vae = _load(options.vae, options.subfolder).to(options.device).eval()
        results, panels = [], {"original": picture}
        for result in self_test(vae, picture):
            print(_report_line(result), flush=True)
            results.append(result)
            panels[f"{result.dtype}: {result.quality}"] = result.pixels
        options.out.parent.mkdir(parents=True, exist_ok=True)
        side_by_side(panels).save(options.out, "PNG")
    except (OSError, ValueError, RuntimeError) as error:
        print(f"error: cannot test {options.vae}: {' '.join(str(error).split())}", file=sys.stderr)
        return 2
    print(f"Wrote {options.out}", *advice(results), sep="\n")
    return 0 if all(result.is_sound for result in results) else 1


if __name__ == "__main__":
    sys.exit(main())
