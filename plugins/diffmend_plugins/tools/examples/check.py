"""Looks at the data of a ControlNet, T2I adapter, Flux Control, InstructPix2Pix, text-to-image or textual inversion run.

`script.py` tells how the script reads, `loading.py` and `tables.py` list the rows in that way, and `rows.py` judges each.
"""

from __future__ import annotations

from argparse import Namespace
from itertools import islice
from pathlib import Path
from typing import Sequence

from diffmend_plugins.tools.arguments import ToolParser
from diffmend_plugins.tools.examples import columns, loading, tables
from diffmend_plugins.tools.examples.columns import Columns
from diffmend_plugins.tools.examples.rows import RowJudge
from diffmend_plugins.tools.examples.script import Script, read_script
from diffmend_plugins.tools.images.captions import NO_TOKENIZER, Limits
from diffmend_plugins.tools.images.findings import Report, with_pictures
from diffmend_plugins.tools.images.listing import Finding, Listing, of_folder, visible_files
from diffmend_plugins.tools.images.reading import Reading, reading_of
from diffmend_plugins.tools.reporting import WrongCallError

_DATA_FLAGS = ("dataset_name", "dataset_config_name", "train_data_dir", "jsonl_for_train", "cache_dir")
_MODEL_FLAGS = ("pretrained_model_name_or_path", "revision")


def _parse(arguments: Sequence[str] | None, script: Script) -> Namespace:
    parser = ToolParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--script")
    for name in (*_DATA_FLAGS, *_MODEL_FLAGS, *columns.TARGET_FLAGS, *columns.CONTROL_FLAGS, *columns.CAPTION_FLAGS):
        parser.add_argument(f"--{name}", default=script.defaults.get(name))
    for name in ("max_train_samples", "max_sequence_length"):
        parser.add_argument(f"--{name}", type=int, default=script.defaults.get(name))
    parser.add_argument("--resolution", type=int, default=script.defaults.get("resolution") or 512)
    parser.add_argument("--center_crop", action="store_true")
    return parser.read(arguments)


def _folder(args: Namespace, reading: Reading) -> Listing:
    if not args.train_data_dir:
        raise WrongCallError("the command names no data; add --train_data_dir")
    advice = "textual inversion makes its own prompts of --placeholder_token"
    total, entries, found = of_folder(Path(args.train_data_dir), reading.skips_strays, advice)
    findings = [each._replace(is_note=True) if each.kind == "ignored captions" else each for each in found]
    if not total:
        findings.append(Finding(args.train_data_dir, "no images", "put them directly in that folder"))
    return Listing(total, entries, findings)


def _table(args: Namespace, script: Script, named: Columns) -> Listing:
    """Where the script stops before its first row, no row is listed."""
    source = loading.source_of(args, script)
    splits = loading.load(source, args.cache_dir)
    findings = [*_of_two_sources(args, script), *tables.of_other_splits(source.place, splits)]
    if not splits.get("train"):
        return Listing(0, [], [*findings, Finding(source.place, "no images", "the split train has no row; add some")])
    rows, files = splits["train"], visible_files(Path(source.place))
    if wrong := columns.of_columns(source.place, rows.features, named, script):
        return Listing(0, [], [*findings, *wrong, *columns.unread_metadata(Path(source.place), files)])
    if (args.max_train_samples or 0) > len(rows):
        message = f"the script stops at start-up, since the data has {len(rows):,} rows; lower it or leave it out"
        findings.append(Finding("--max_train_samples", "refused", message))
    findings += tables.in_no_row(files, splits, named)
    return Listing(len(rows), tables.entries_of(source.place, rows, named, script), findings)


def _of_two_sources(args: Namespace, script: Script) -> list[Finding]:
    flag = "--jsonl_for_train" if args.jsonl_for_train else "--train_data_dir"
    if not (args.dataset_name and (args.jsonl_for_train or args.train_data_dir)):
        return []
    if script.refuses_two_sources:
        return [Finding(flag, "refused", "the script stops at start-up; give either this flag or --dataset_name")]
    if args.train_data_dir and not script.passes_data_dir:
        return [Finding(flag, "ignored", "the script reads --dataset_name alone; leave one of them out")]
    return []


def _judge(listing: Listing, pictures_in_a_row: int, judge: RowJudge, report: Report) -> None:
    report.tell(listing.findings)
    pictures = with_pictures(listing.entries)
    done = bad = 0
    while row := list(islice(pictures, pictures_in_a_row)):
        done += 1
        if report.tell(judge.findings(row)):
            bad += 1
        report.progress.show(done, bad)


def check(path: Path, arguments: Sequence[str] | None) -> bool:
    """Print the findings, and return whether all is well."""
    script = read_script(path)
    args = _parse(arguments, script)
    if script.lists_folder:
        reading = reading_of(path)
        listing = _folder(args, reading)
        report = Report(listing.total, "images")
        no_limits = Limits(None, None, None, None)
        _judge(listing, 1, RowJudge(script, reading, no_limits, args.resolution, args.center_crop), report)
        return report.close()

    named = columns.columns_of(args, script)
    listing = _table(args, script, named)
    report = Report(listing.total, "rows")
    limits = Limits(args.pretrained_model_name_or_path, args.revision, None, args.max_sequence_length)
    shows_pictures = reading_of(path).shows_pictures
    reading = Reading(turns_images=shows_pictures, shows_pictures=shows_pictures)
    judge = RowJudge(script, reading, limits, args.resolution, args.center_crop)
    _judge(listing, len(named.pictures), judge, report)
    if not listing.total:
        report.progress.say("The rows were not checked. Mend the above, and check again.")
    elif not limits:
        report.progress.say(NO_TOKENIZER)
    return report.close()
