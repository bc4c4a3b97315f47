"""Looks at the images and captions of a DreamBooth run. Give your whole command after --, or the flags below.

For ControlNet, text-to-image and the other examples, give the whole command.
Exit status: 0 if all is well, 1 if it found problems, 2 for a wrong call or data that was not checked.
"""

from __future__ import annotations

import argparse
import sys
from itertools import chain
from pathlib import Path
from typing import Iterator, Sequence

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.tools.dreambooth.data_sets import CAPTION_ADVICE, of_data_set
from diffmend_plugins.tools.images.captions import NO_TOKENIZER, Limits
from diffmend_plugins.tools.images.findings import Report, of_picture, with_pictures
from diffmend_plugins.tools.images.listing import Finding, Listing, has_metadata, of_folder
from diffmend_plugins.tools.images.reading import Reading, reading_of
from diffmend_plugins.tools.reporting import WrongCallError, status_of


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
        listing = of_folder(Path(name), reading.skips_strays, CAPTION_ADVICE, reading.reads_text_captions)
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
    listing = of_folder(folder, skips_strays, CAPTION_ADVICE) if folder.exists() else Listing(0, [], [])
    if listing.total < args.num_class_images:
        advice = f"the script generates the other {args.num_class_images - listing.total:,} before it trains"
        message = f"it has {listing.total:,} of --num_class_images {args.num_class_images}; {advice}"
        listing.findings.append(Finding(folder, "too few class images", message))
    return listing


def _of_caption(place: str, caption: object, limits: Limits) -> Iterator[Finding]:
    if not caption:
        yield Finding(place, "no caption", "it is missing or empty, so --instance_prompt is used; write one")
    elif not isinstance(caption, str) or not caption.strip():
        yield Finding(place, "no caption", "it is blank or no text; write one")
    elif cuts := limits.cuts(caption):
        yield Finding(place, "cut caption", f"{cuts}; shorten it, or put what matters first")


def check(arguments: Sequence[str] | None) -> bool:
    """Print the findings, and return whether all is well."""
    args = _parse(arguments)
    reading = reading_of(args.script) if args.script else Reading()
    instances, classes = _instances(args, reading), _classes(args, reading.skips_strays)
    model = args.pretrained_model_name_or_path
    limits = Limits(model, args.revision, args.tokenizer_max_length, args.max_sequence_length)
    total = instances.total + classes.total
    report = Report(total, "images")
    report.tell(instances.findings + classes.findings)
    for name in ("instance_prompt", "class_prompt"):
        if getattr(args, name):
            report.tell(_of_caption(f"--{name}", getattr(args, name), limits))

    bad = 0
    first_places: dict[bytes, str] = {}  # by the digest of the file
    for done, (entry, picture) in enumerate(with_pictures(chain(instances.entries, classes.entries)), 1):
        found = list(of_picture(entry, picture, args.resolution, reading))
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
        report.progress.say(NO_TOKENIZER)
    return report.close()


def main(arguments: Sequence[str] | None = None) -> int:
    return status_of(lambda: check(arguments))


if __name__ == "__main__":
    sys.exit(main())
