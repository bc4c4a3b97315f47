"""Makes a model folder with a checkpoint's weights, which stock Pyramid-Flow loads. All else in it is linked.

It prints the Python lines that generate a video, or that load a trained VAE, and all messages go to standard error.
Exit status: 0 if the folder was made, 2 if not.
"""

from __future__ import annotations

import argparse
import os
import re
import shutil
import signal
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Iterator, Sequence

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.tools.pyramid_flow.checkpoints import logged_flags, weights_file
from diffmend_plugins.tools.pyramid_flow.generating import generating_lines
from diffmend_plugins.tools.pyramid_flow.tensor_files import UnreadableError
from diffmend_plugins.tools.pyramid_flow.vae_checkpoints import loading_lines, vae_checkpoint, vae_in, vae_weights
from diffmend_plugins.tools.pyramid_flow.variants import variant_of, variants_in
from diffmend_plugins.tools.pyramid_flow.weight_files import Weights, list_weights, write_weights
from diffmend_plugins.tools.reporting import WrongCallError, status_of

_DRAFT = ".diffmend-export-"


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    def path(text: str) -> Path:
        if not text:
            raise argparse.ArgumentTypeError("the path is empty")
        return Path(os.path.expanduser(text))

    parser = ToolParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--model_path", type=path, required=True, help="the model that the run started from; it is left alone")
    add("--checkpoint", type=path, required=True, help="a checkpoint, or an output folder for its newest whole one")
    add("--out", type=path, required=True, help="a folder that is new or empty")
    add("--ema", action="store_true", help="take the average that --ema_update kept")
    add("--model_variant", help="needed only where neither the run's log nor the weights tell")
    return parser.read(arguments)


def _tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


@contextmanager
def _draft_of(out: Path) -> Iterator[Path]:
    """A folder whose content becomes `out`'s if all goes well. `out` may be a mount, so it is filled and not replaced."""
    made = [folder for folder in (out, *out.parents) if not folder.exists()]
    draft = out / f"{_DRAFT}{uuid.uuid4().int}"
    try:
        draft.mkdir(parents=True)
        yield draft
        # The trained weights come last, so that an export which has them is whole.
        for entry in sorted(draft.iterdir(), key=lambda each: (not each.is_symlink(), each.name != "config.json")):
            entry.rename(out / entry.name)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        with suppress(OSError):
            for folder in made:
                folder.rmdir()


def _clear(out: Path, model: Path) -> None:
    """Removes what a killed export left in `out`: its draft, and the links that it had moved out of that."""
    entries = list(out.iterdir())
    drafts = [
        each for each in entries if re.fullmatch(rf"{re.escape(_DRAFT)}\d+", each.name) and not each.is_symlink()
    ]
    others = [each for each in entries if each not in drafts]
    links = [each for each in others if each.is_symlink() and os.readlink(each) == os.path.realpath(model / each.name)]
    if drafts and links == others:
        for link in links:
            link.unlink()
    for draft in drafts:
        # Under a new name first: if its export still runs, that one fails, and cannot finish with half of its files.
        shutil.rmtree(draft.rename(out / f"{_DRAFT}{uuid.uuid4().int}"))
        _tell(f"note: removed the draft of an export that did not finish, {draft}")


def _fill(folder: Path, model: Path, variant: str, weights: Weights) -> None:
    """Hidden entries are the download's own records, which another download would write to through a link.

    Without a `variant`, the model is a VAE by itself, and nothing is linked.
    """
    for entry in model.iterdir() if variant else ():
        if entry.name != variant and not entry.name.startswith("."):
            (folder / entry.name).symlink_to(os.path.realpath(entry), entry.is_dir())
    (folder / variant).mkdir(exist_ok=True)
    shutil.copyfile(model / variant / "config.json", folder / variant / "config.json")
    write_weights(weights, folder / variant / "diffusion_pytorch_model.safetensors")


def _export(args: argparse.Namespace) -> bool:
    model, out = args.model_path, Path(os.path.realpath(args.out))
    if out.is_dir():
        _clear(out, model)
    if out.exists() and not (out.is_dir() and not any(out.iterdir())):
        found = f"holds {min(out.iterdir()).name}" if out.is_dir() else "is a file"
        raise WrongCallError(f"--out {args.out} is not an empty folder: it {found}; name one that is new or empty")
    if Path(os.path.realpath(model)) in out.parents:
        raise WrongCallError(f"--out {args.out} lies in --model_path, which is left alone; name a folder outside it")
    if file := vae_checkpoint(args.checkpoint):
        _export_vae(args, file, out)
    else:
        _export_transformer(args, weights_file(args.checkpoint, args.ema, _tell), out)
    return True


@contextmanager
def _reading(file: Path) -> Iterator[ExitStack]:
    try:
        with ExitStack() as stack:
            yield stack
    except UnreadableError as error:
        raise WrongCallError(f"{file} {error}; copy it again, or name an earlier checkpoint") from None


def _export_vae(args: argparse.Namespace, file: Path, out: Path) -> None:
    if args.ema or args.model_variant:
        raise WrongCallError(f"{file} is of the VAE, which has no average and no variants; leave out those flags")
    model, part = args.model_path, vae_in(args.model_path)
    with _reading(file) as stack:
        weights = vae_weights(file, model / part, stack)
        with _draft_of(out) as draft:
            _fill(draft, model, part, weights)
    links = f" The rest of {args.out} links to {model}, so keep that." if part else ""
    _tell(f"Wrote {args.out / part} from {file}.{links}")
    _tell(
        "note: unless the run had --freeze_encoder, its latents are others than those that a transformer was trained on"
    )
    print(loading_lines(out / part), end="")


def _export_transformer(args: argparse.Namespace, file: Path, out: Path) -> None:
    model, logged = args.model_path, logged_flags(file.parent)
    with _reading(file) as stack:
        weights = list_weights(file, stack)
        variant = variant_of(weights, model, args.model_variant, logged.get("model_variant"))
        with _draft_of(out) as draft:
            _fill(draft, model, variant, weights)
    _tell(f"Wrote {args.out / variant} from {file}. The rest of {args.out} links to {model}, so keep that.")
    if others := [name for name in variants_in(model) if name != variant]:
        _tell(f"note: {' and '.join(others)} in it did not change; only model_variant={variant!r} is trained")
    if args.ema:
        _tell("note: without the fix moving-average, the trainer's average hardly leaves the first weights")
    if (logged.get("task"), logged.get("use_temporal_pyramid")) == ("t2v", "false"):
        _tell("note: the run had no --use_temporal_pyramid, and upstream generates only with it, frame after frame")
    print(generating_lines(out, "x_embedder.weight" in weights, variant, logged), end="")


def main(arguments: Sequence[str] | None = None) -> int:
    def export() -> bool:
        try:
            return _export(_parse(arguments))
        except BrokenPipeError:
            raise
        except OSError as error:
            raise WrongCallError(f"{error}; mend that and run the command again") from None

    return status_of(export)


def _stop(*_: object) -> None:
    """Once, so that a second signal does not cut the cleaning short."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
    raise KeyboardInterrupt


if __name__ == "__main__":
    signal.signal(signal.SIGINT, _stop)
    signal.signal(signal.SIGTERM, _stop)
    sys.exit(main())
