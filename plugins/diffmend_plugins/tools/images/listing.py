"""Lists the images and captions that a script would read from a folder."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Collection, Iterable, NamedTuple

from diffmend_plugins.image_folders import find_caption_files, is_image_file, read_caption
from diffmend_plugins.tools.reporting import WrongCallError

METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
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


def of_folder(folder: Path, skips_strays: bool, caption_advice: str, reads_captions: bool = False) -> Listing:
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
    findings += ignored_captions(folder, images, sorted(strays), caption_advice)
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


def has_metadata(folder: Path) -> bool:
    return any((folder / name).exists() for name in METADATA)


def shortest(path: str) -> str:
    here = os.getcwd() + os.sep
    return path[len(here) :] if path.startswith(here) else path


def left_out(images: Iterable[Path], listed: Collection[str]) -> list[Finding]:
    """`datasets` passes over an image that the metadata does not name. `listed` has the real paths of those in a row."""
    if not listed:  # the table holds its images itself
        return []
    advice = "it is in no row of the data set, so it is not trained on; name it in the metadata"
    return [Finding(path, "left out", advice) for path in images if os.path.realpath(path) not in listed]


def visible_files(folder: Path) -> list[Path]:
    paths = []
    for top, inner, names in os.walk(folder):
        inner[:] = [name for name in inner if not name.startswith(".")]
        paths += [Path(top, name) for name in names if not name.startswith(".")]
    return sorted(paths)


def ignored_captions(folder: Path, images: Iterable[Path], unread: list[Path], advice: str) -> list[Finding]:
    stems = {path.with_suffix("") for path in images}
    found = [path for path in unread if path.suffix.lower() in _CAPTION_FILES and path.with_suffix("") in stems]
    if not found:
        return []
    message = f"the script does not read these {len(found):,} caption files, such as {found[0].name}; {advice}"
    return [Finding(folder, "ignored captions", message)]
