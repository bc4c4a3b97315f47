"""Lists the clips and captions that a video script would find, with what it would trip over or leave out."""

from __future__ import annotations

import json
from argparse import Namespace
from pathlib import Path
from typing import NamedTuple

from diffmend_plugins.tools.examples import loading
from diffmend_plugins.tools.images.listing import Finding
from diffmend_plugins.tools.reporting import NotCheckedError, WrongCallError

_MARK = "\ufeff"
_OTHER_CLIPS = (".mp4", ".mov", ".avi", ".mkv", ".webm", ".gif")


class Clip(NamedTuple):
    path: Path
    caption: str | None  # None where it cannot be read


class Listing(NamedTuple):
    clips: list[Clip]
    findings: list[Finding]


def of_lists(args: Namespace) -> Listing:
    """CogVideoX pairs the lines of two files, or takes the columns of a data set."""
    if not args.instance_data_root:
        raise WrongCallError("the command names no clips; add --instance_data_root")
    root = Path(args.instance_data_root)
    if args.dataset_name:
        return _of_table(args, root)
    lists, findings = [], []
    for flag in ("video_column", "caption_column"):
        file = root / getattr(args, flag)
        try:
            text = file.read_text("utf-8")
        except (OSError, UnicodeDecodeError):
            return Listing([], [Finding(str(file), "refused", f"--{flag} must name a text file there, in UTF-8")])
        if text.startswith(_MARK):
            advice = "the script takes it for a part of the first line; save the file as UTF-8 without it"
            findings.append(Finding(str(file), "byte-order mark", advice))
        lists.append([line.strip() for line in text.lstrip(_MARK).split("\n") if line.strip()])
    names, captions = lists
    if len(names) != len(captions):
        message = (
            f"the lists have {len(names):,} clips and {len(captions):,} captions; give each clip one line in both"
        )
        return Listing([], [Finding(str(root), "refused", message)])
    return Listing([Clip(root / name, caption) for name, caption in zip(names, captions)], findings)


def _of_table(args: Namespace, root: Path) -> Listing:
    if not Path(args.dataset_name).is_dir():
        raise NotCheckedError("--dataset_name is no local folder; download it, and name that")
    source = loading.Source(args.dataset_name, args.dataset_name, {"name": args.dataset_config_name})
    rows = loading.load(source, args.cache_dir).get("train")
    for column in (args.video_column, args.caption_column):
        if not rows or getattr(rows.features.get(column), "dtype", "") not in ("string", "large_string"):
            return Listing([], [Finding(source.place, "refused", f"the split train needs a column of text, {column}")])
    return Listing([Clip(root / (row[args.video_column] or ""), row[args.caption_column]) for row in rows], [])


def of_folders(args: Namespace) -> Listing:
    """Cosmos takes each MP4 file in `videos`, with the caption of that name in `captions` or else in `metas`."""
    root = Path(args.train_data_dir)
    has_json = any((root / "captions").glob("*.json"))
    if not (has_json or any((root / "metas").glob("*.txt"))):
        return Listing([], [Finding(str(root), "refused", "it has neither metas/*.txt nor captions/*.json; add them")])
    clips, findings = [], []
    for path in sorted((root / "videos").glob("*")):
        if path.suffix == ".mp4":
            file = root / (f"captions/{path.stem}.json" if has_json else f"metas/{path.stem}.txt")
            clips.append(Clip(path, _caption_in(file)))
        elif path.suffix.lower() in _OTHER_CLIPS:
            findings.append(Finding(str(path), "ignored", "the script reads only names that end in .mp4"))
    return Listing(clips, findings)


def _caption_in(file: Path) -> str | None:
    """A JSON file has captions by model and by length, and the first of the first is taken."""
    try:
        text = file.read_text("utf-8")
        return str(next(iter(next(iter(json.loads(text).values())).values()))) if file.suffix == ".json" else text
    except (OSError, ValueError, AttributeError, StopIteration):
        return None
