"""Looks at the images and captions of a DreamBooth run. Give your whole command after --, or the flags below.

Exit status: 0 if all is well, 1 if it found problems, 2 for a wrong call.
"""

from __future__ import annotations

import argparse
import os
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path
from typing import Iterable, Iterator, Sequence

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.tools.dreambooth.captions import Limits
from diffmend_plugins.tools.dreambooth.listing import Entry, Finding, Listing, has_metadata, of_data_set, of_folder
from diffmend_plugins.tools.dreambooth.pictures import Picture, look_at
from diffmend_plugins.tools.dreambooth.reading import Reading, reading_of
from diffmend_plugins.tools.reporting import Progress, WrongCallError, status_of

_AT_A_TIME = 64  # which bounds the memory
_MOST_ENLARGED = 2


def _parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = ToolParser(description=__doc__, allow_abbrev=False)
    parser.add_argument(
        "--script", type=Path, help="the one that will train; unknown flags after this one are its own"
    )
    add = parser.add_argument_group("as for the script").add_argument
    for name in ("instance_data_dir", "dataset_name", "dataset_config_name", "cache_dir", "class_data_dir"):
        add(f"--{name}")
    for name in ("image_column", "cond_image_column", "caption_column", "instance_prompt", "class_prompt"):
        add(f"--{name}")
    add("--pretrained_model_name_or_path", help="for its tokenizers, in a folder or the Hub's cache")
    add("--revision")
    add("--with_prior_preservation", action="store_true")
    add("--num_class_images", type=int, default=100)
    add("--resolution", type=int, default=512)
    add("--max_sequence_length", type=int)
    add("--tokenizer_max_length", type=int)
    return parser.read(arguments)


def _instances(args: argparse.Namespace, reading: Reading) -> Listing:
    if bool(args.dataset_name) == bool(args.instance_data_dir):
        raise WrongCallError("give a DreamBooth command, with either --instance_data_dir or --dataset_name")
    name = args.dataset_name or args.instance_data_dir
    if args.dataset_name or (args.caption_column and reading.loads_folder_as_data_set):
        listing = of_data_set(name, args)
    else:
        listing = of_folder(Path(name), reading.skips_strays, reading.reads_text_captions)
        advice = "captions need --dataset_name in the place of --instance_data_dir, and --caption_column"
        if args.caption_column and reading.refuses_caption_column:
            listing.findings.append(Finding("--caption_column", "refused", f"the script stops at start-up; {advice}"))
        elif args.caption_column or has_metadata(Path(name)):
            has_others = any(entry.caption for entry in listing.entries)
            listing.findings.append(Finding(name, "ignored captions", advice, is_note=has_others))
    if not listing.total:
        listing.findings.append(Finding(name, "no images", "put them directly in that folder"))
    return listing


def _classes(args: argparse.Namespace, skips_strays: bool) -> Listing:
    if not args.with_prior_preservation:
        return Listing(0, [], [])
    if not args.class_data_dir:
        raise WrongCallError("--with_prior_preservation needs --class_data_dir")
    folder = Path(args.class_data_dir)
    listing = of_folder(folder, skips_strays) if folder.exists() else Listing(0, [], [])
    if listing.total < args.num_class_images:
        advice = f"the script generates the other {args.num_class_images - listing.total:,} before it trains"
        message = f"it has {listing.total:,} of --num_class_images {args.num_class_images}; {advice}"
        listing.findings.append(Finding(folder, "too few class images", message))
    return listing


def _pictures(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Picture]]:
    rest = iter(entries)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        while chunk := list(islice(rest, _AT_A_TIME)):
            yield from zip(chunk, pool.map(look_at, [entry.source for entry in chunk]))


def _of_picture(entry: Entry, picture: Picture, resolution: int, reading: Reading) -> Iterator[Finding]:
    if picture.error:
        yield Finding(entry.place, "unreadable", f"{picture.error}; replace or remove it")
        return
    if min(picture.size) * _MOST_ENLARGED < resolution:
        size = "x".join(map(str, picture.size))
        yield Finding(entry.place, "tiny", f"its {size} pixels are enlarged to {resolution}, so it teaches blur")
    if picture.is_rotated:
        is_turned = reading.turns_images or entry.is_upright
        advice = (
            "it is trained on as a viewer shows it" if is_turned else "the script ignores that, so save it upright"
        )
        yield Finding(entry.place, "rotated", f"an EXIF tag turns it; {advice}", is_turned)
    if picture.is_transparent and reading.has_background:
        yield Finding(entry.place, "transparent", "the script lays it over --alpha_background", is_note=True)
    elif picture.is_transparent:
        advice = "the script trains on the colours hidden under its transparent pixels; lay it over a background"
        yield Finding(entry.place, "transparent", advice)


def _of_caption(place: str, caption: object, limits: Limits) -> Iterator[Finding]:
    if not caption:
        yield Finding(place, "no caption", "it is missing or empty, so --instance_prompt is used; write one")
    elif not isinstance(caption, str) or not caption.strip():
        yield Finding(place, "no caption", "it is blank or no text; write one")
    elif cuts := limits.cuts(caption):
        yield Finding(place, "cut caption", f"{cuts}; shorten it, or put what matters first")


class _Report:
    """Prints each finding as it comes, and counts the problems. A note is no problem."""

    def __init__(self, total: int) -> None:
        self.progress = Progress(total, "images")
        self.problems: Counter[str] = Counter()

    def tell(self, findings: Iterable[Finding]) -> bool:
        """Return whether there was a problem among them."""
        has_problem = False
        for place, kind, message, is_note in findings:
            if is_note:
                self.progress.say(f"{place}: note: {kind}: {message}")
            else:
                self.progress.say(f"{place}: {kind}: {message}")
                self.problems[kind] += 1
                has_problem = True
        return has_problem


def _check(args: argparse.Namespace) -> bool:
    reading = reading_of(args.script) if args.script else Reading()
    instances, classes = _instances(args, reading), _classes(args, reading.skips_strays)
    model = args.pretrained_model_name_or_path
    limits = Limits(model, args.revision, args.tokenizer_max_length, args.max_sequence_length)
    total = instances.total + classes.total
    report = _Report(total)
    report.tell(instances.findings + classes.findings)
    for name in ("instance_prompt", "class_prompt"):
        if getattr(args, name):
            report.tell(_of_caption(f"--{name}", getattr(args, name), limits))

    bad = 0
    first_places: dict[bytes, str] = {}  # by the digest of the file
    for done, (entry, picture) in enumerate(_pictures(chain(instances.entries, classes.entries)), 1):
        found = list(_of_picture(entry, picture, args.resolution, reading))
        # One source image may serve many edits.
        if picture.digest in first_places and not picture.error and not args.cond_image_column:
            message = f"it is the same file as {first_places[picture.digest]}, which so counts twice"
            found.append(Finding(entry.place, "duplicate", message))
        first_places.setdefault(picture.digest, entry.place)
        if entry.needs_caption:
            found += _of_caption(entry.place, entry.caption, limits)
        if report.tell(found):
            bad += 1
        report.progress.show(done, bad)

    if not limits:
        report.progress.say("The captions' lengths were not checked: no tokenizer of the model is at hand.")
    counts = ", ".join(f"{kind} {count:,}" for kind, count in report.problems.most_common())
    verdict = f"Problems: {counts}." if counts else "No problem found."
    report.progress.say(f"{total:,} images. {verdict}")
    return not counts


def main(arguments: Sequence[str] | None = None) -> int:
    return status_of(lambda: _check(_parse(arguments)))


if __name__ == "__main__":
    sys.exit(main())
