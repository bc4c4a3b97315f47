"""Lists the images and captions that a DreamBooth script would read."""

from __future__ import annotations

import os
from argparse import Namespace
from pathlib import Path
from typing import Any, Iterable, Iterator, NamedTuple

from diffmend_plugins.image_folders import find_caption_files, is_image_file, read_caption
from diffmend_plugins.tools.dreambooth.pictures import is_image_name
from diffmend_plugins.tools.reporting import WrongCallError

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_CAPTION_FILES = (".txt", ".caption")


class Finding(NamedTuple):
    place: object
    kind: str
    message: str
    is_note: bool = False  # the script deals with it


class Entry(NamedTuple):
    place: str
    source: Path | bytes
    caption: object = None
    needs_caption: bool = False
    is_upright: bool = False  # whether its reader turns it by its EXIF tag, whatever the script does


class Listing(NamedTuple):
    total: int
    entries: Iterable[Entry]
    findings: list[Finding]


def of_folder(folder: Path, skips_strays: bool, reads_captions: bool = False) -> Listing:
    """The functions that tell images and captions are those that the patched script runs."""
    try:
        paths = sorted(folder.iterdir())
    except OSError as error:
        raise WrongCallError(f"cannot list {folder} ({error.strerror}); paths start at the current folder") from None
    images = [path for path in paths if _counts_as_image(path)]
    strays = set(paths).difference(images)
    if reads_captions:
        files = find_caption_files(folder)
        entries, findings = _with_captions(images, files)
        strays.difference_update(files[path.stem] for path in images if path.stem in files)
    else:
        entries, findings = [Entry(str(path), path) for path in images], []
    findings += _caption_files(folder, images, sorted(strays))
    advice = "the script skips it" if skips_strays else "the script crashes on it, so move it out"
    for path in sorted(strays):
        what = "a folder" if path.is_dir() else "no image"
        findings.append(Finding(path, "stray", f"it is {what}; {advice}", skips_strays))
    return Listing(len(images), entries, findings)


def _counts_as_image(path: Path) -> bool:
    try:
        return is_image_file(path)
    except Exception:  # the script stops on it; `look_at` fails in the same way, and says why
        return True


def _with_captions(images: list[Path], files: dict[str, Path]) -> tuple[list[Entry], list[Finding]]:
    entries, findings, uncaptioned = [], [], []
    for path in images:
        caption = ""
        try:
            caption = read_caption(files[path.stem]) if path.stem in files else ""
        except (ValueError, OSError) as error:
            reason = error.strerror if isinstance(error, OSError) else "save it as UTF-8"
            findings.append(Finding(files[path.stem], "unreadable", f"the script stops on this caption; {reason}"))
        else:
            if not caption:
                uncaptioned.append(path)
        entries.append(Entry(str(path), path, caption, needs_caption=bool(caption)))
    if len(uncaptioned) < len(images):
        message = "it has no .txt file, or an empty one, so --instance_prompt is used"
        findings += [Finding(path, "no caption", message, is_note=True) for path in uncaptioned]
    return entries, findings


def of_data_set(name: str, args: Namespace) -> Listing:
    try:
        import datasets
    except ImportError:
        raise WrongCallError("a data set needs `pip install datasets`, here as in training") from None
    datasets.disable_progress_bars()
    try:
        rows = datasets.load_dataset(name, args.dataset_config_name, cache_dir=args.cache_dir)["train"]
    except Exception as error:  # the script would end in the same one
        reason = " ".join(f"{type(error).__name__}: {error.__cause__ or error}".split())
        raise WrongCallError(f"cannot load the data set {name} ({reason}); check its path and metadata") from None
    shown = [args.image_column or rows.column_names[0], *filter(None, [args.cond_image_column])]
    for column in (*shown, *filter(None, [args.caption_column])):
        if column not in rows.column_names or (column in shown) != isinstance(rows.features[column], datasets.Image):
            what = "images" if column in shown else "captions"
            known = ", ".join(rows.column_names)
            raise WrongCallError(f"{name} has no column of {what} named {column!r}; name one of {known}")
    for column in shown:
        rows = rows.cast_column(column, datasets.Image(decode=False))
    texts = [column for column, kind in rows.features.items() if getattr(kind, "dtype", "").endswith("string")]
    findings = []
    if texts and not args.caption_column:
        advice = f"every image is trained on --instance_prompt; add --caption_column {texts[0]}"
        findings.append(Finding(name, "ignored captions", advice))
    if os.path.isdir(name):
        findings += _left_out(Path(name), rows, shown, bool(args.caption_column))
    return Listing(len(rows) * len(shown), _entries(name, rows, shown, args.caption_column), findings)


def has_metadata(folder: Path) -> bool:
    return any((folder / name).exists() for name in _METADATA)


def _entries(name: str, rows: Any, columns: list[str], caption_column: str | None) -> Iterator[Entry]:
    for number, row in enumerate(rows):
        for column in columns:
            stored = row[column] or {"bytes": b"", "path": None}
            is_file = stored["bytes"] is None
            place = _shortest(stored["path"]) if is_file else f"{name}, row {number}, {column}"
            caption = row.get(caption_column) if column == columns[0] else None
            needs_caption = bool(caption_column) and column == columns[0]
            yield Entry(place, Path(stored["path"]) if is_file else stored["bytes"], caption, needs_caption, True)


def _shortest(path: str) -> str:
    here = os.getcwd() + os.sep
    return path[len(here) :] if path.startswith(here) else path


def _left_out(folder: Path, rows: Any, columns: list[str], has_captions: bool) -> list[Finding]:
    """`datasets` passes over an image that the metadata does not name, or that lies in another split's folder."""
    paths = _visible_files(folder)
    images = list(filter(is_image_name, paths))
    findings = [] if has_captions else _caption_files(folder, images, paths)
    listed = set()
    for row in rows.select_columns(columns):
        for cell in row.values():
            if cell and cell["bytes"] is None:
                listed.add(os.path.realpath(cell["path"]))
    if listed:  # otherwise the table holds its images itself
        advice = "it is in no row of the data set, so it is not trained on; name it in the metadata"
        findings += [Finding(path, "left out", advice) for path in images if os.path.realpath(path) not in listed]
    return findings


def _visible_files(folder: Path) -> list[Path]:
    paths = []
    for top, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if not name.startswith(".")]
        paths += [Path(top, name) for name in names if not name.startswith(".")]
    return sorted(paths)


def _caption_files(folder: Path, images: Iterable[Path], unread: list[Path]) -> list[Finding]:
    stems = {path.with_suffix("") for path in images}
    found = [path for path in unread if path.suffix.lower() in _CAPTION_FILES and path.with_suffix("") in stems]
    if not found:
        return []
    advice = (
        "`apply --with text-captions` has it read the .txt files in --instance_data_dir, "
        "or put them into a metadata.jsonl, and pass --dataset_name and --caption_column"
    )
    message = f"the script does not read these {len(found):,} caption files, such as {found[0].name}; {advice}"
    return [Finding(folder, "ignored captions", message)]
