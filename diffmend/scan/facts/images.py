"""Facts about a folder of training images: what it holds, how many rows it gives, and which shapes they have."""

from __future__ import annotations

import json
import os
from itertools import islice
from pathlib import Path
from typing import Iterable, Iterator

from diffmend.scan.facts.local_run import LocalRun, Unsettled
from diffmend.scan.facts.picture_formats import is_plain
from diffmend.scan.facts.picture_sizes import size_of

MOST_FILES = 10_000  # that are looked at for one question
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".bmp", ".gif", ".tif", ".tiff")
_NO_PICTURES = (".txt", ".caption", ".json", ".jsonl", ".csv", ".md", ".npz", ".npy", ".pt", ".db", ".ini", ".zip")
_DATA_FLAGS = ("dataset_name", "instance_data_dir", "train_data_dir")


def _limited(paths: Iterable[Path]) -> Iterator[Path]:
    """A question that the first files answer is settled in a folder of any size."""
    for count, path in enumerate(paths):
        if count == MOST_FILES:
            raise Unsettled
        yield path


def _entries(folder: Path) -> Iterator[Path]:
    with os.scandir(folder) as found:
        yield from _limited(Path(entry) for entry in found)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in _PICTURES and not path.name.startswith(".") and path.is_file()


def data_folder(run: LocalRun) -> Path:
    for name in _DATA_FLAGS:
        if run.flag(name):
            return run.path(name)
    raise Unsettled


def _is_plain_folder(run: LocalRun) -> bool:
    """Whether the script lists the folder itself. Otherwise `datasets` loads it, with the folders below it."""
    return not run.flag("dataset_name") and bool(run.flag("instance_data_dir") or "placeholder_token" in run.values)


def _pictures(run: LocalRun) -> Iterator[Path]:
    folder = data_folder(run)
    pictures = filter(_is_picture, _entries(folder) if _is_plain_folder(run) else _limited(folder.rglob("*")))
    first = next(pictures, None)
    if not first:  # they lie in an archive, or somewhere else
        raise Unsettled
    yield first
    yield from pictures


def _class_pictures(run: LocalRun) -> list[Path]:
    """A folder that is missing beside the instance images has yet to be made. Without those, this may be another machine."""
    folder = run.path("class_data_dir")
    if not folder.exists() and data_folder(run).is_dir():
        return []
    return list(filter(_is_picture, _entries(folder)))


def _metadata(run: LocalRun) -> list[str]:
    """Return the rows of the data set's one metadata.jsonl."""
    (file,) = [path for path in _limited(data_folder(run).rglob("*")) if path.name == "metadata.jsonl"]
    with file.open(encoding="utf-8-sig") as lines:
        rows = list(islice(filter(str.strip, lines), MOST_FILES + 1))
    if len(rows) > MOST_FILES:
        raise Unsettled
    return rows


def _rows(run: LocalRun) -> int:
    count = len(list(_pictures(run)) if _is_plain_folder(run) else _metadata(run))
    return int(min(count, run.flag("max_train_samples") or count) * (run.flag("repeats") or 1))


def _rows_of_the_one_bucket(run: LocalRun) -> int:
    """Each script sorts pictures into buckets in its own way, but pictures of one size always share a bucket."""
    has_buckets = run.flag("aspect_ratio_buckets") or run.flag("use_aspect_ratio_buckets")
    if has_buckets and len(set(map(size_of, _pictures(run)))) > 1:
        raise Unsettled
    return _rows(run)


def _is_stray(path: Path) -> bool:
    if _is_picture(path):
        return False
    if not path.is_file() or path.suffix.lower() in _NO_PICTURES or path.name.startswith(("._", ".DS_", ".git")):
        return True
    size_of(path)  # a picture under another name is none, and of an unknown format there is no telling
    return False


def has_stray_file(run: LocalRun) -> bool:
    if _is_plain_folder(run):
        if any(map(_is_stray, _entries(data_folder(run)))):
            return True
    elif not run.flag("dataset_name"):
        raise Unsettled
    if not run.flag("with_prior_preservation"):
        return False
    folder = run.path("class_data_dir")
    if not folder.exists():
        return bool(_class_pictures(run))
    return any(map(_is_stray, _entries(folder)))


def has_oblong_image(run: LocalRun) -> bool:
    return any(width != height for width, height in map(size_of, _pictures(run)))


def has_one_oblong_image(run: LocalRun) -> bool:
    return len(list(islice(_pictures(run), 2))) == 1 and has_oblong_image(run)


def lacks_class_images(run: LocalRun) -> bool:
    return bool(len(_class_pictures(run)) < run.flag("num_class_images"))


def has_more_class_images(run: LocalRun) -> bool:
    """The script generates the class images that are missing, and leaves out any beyond the number."""
    return bool(run.flag("num_class_images") > _rows(run))


def has_class_images_of_another_size(run: LocalRun) -> bool:
    sizes = set(map(size_of, [*_pictures(run), *_class_pictures(run)]))
    # Two oblong pictures of one size still get different crops.
    if len(sizes) > 1 or (has_oblong_image(run) and not run.flag("center_crop")):
        return True
    if lacks_class_images(run):
        raise Unsettled
    return False


def has_short_batch(run: LocalRun) -> bool:
    return bool(_rows_of_the_one_bucket(run) % run.flag("train_batch_size"))


def has_small_bucket(run: LocalRun) -> bool:
    return bool(_rows_of_the_one_bucket(run) < run.flag("train_batch_size"))


def has_batches_left_over(run: LocalRun) -> bool:
    """Some scripts keep a short batch and some drop it, and some count the class images."""
    if has_short_batch(run) or run.flag("with_prior_preservation"):
        raise Unsettled
    return bool(_rows(run) // run.flag("train_batch_size") % run.flag("ranks"))


def has_third_column(run: LocalRun) -> bool:
    return any(len(json.loads(row)) > 2 for row in _metadata(run))


def has_list_of_captions(run: LocalRun) -> bool:
    return any(isinstance(json.loads(row).get(run.flag("caption_column")), list) for row in _metadata(run))


def has_incomplete_row(run: LocalRun) -> bool:
    """In a folder's metadata, a key that ends in `_file_name` gives a column of pictures."""
    caption = run.flag("edit_prompt_column") or run.flag("caption_column")
    for row in map(json.loads, _metadata(run)):
        if row.get(caption) is None or run.flag("conditioning_image_column") in row or None in row.values():
            return True
    return False


def has_unusual_picture(run: LocalRun) -> bool:
    if not all(map(is_plain, _pictures(run))):
        return True
    return bool(run.flag("with_prior_preservation")) and not all(map(is_plain, _class_pictures(run)))


def has_unusual_validation_picture(run: LocalRun) -> bool:
    """The flag takes one file or several. A URL names no file here, and so settles nothing."""
    given = run.flag("validation_image") or run.flag("val_image_url_or_path")
    if not (given and run.folder):
        raise Unsettled
    return not all(is_plain(run.folder / name) for name in ([given] if isinstance(given, str) else given))


FACTS = {
    "the validation picture has 16 bits, transparency, CMYK inks or an EXIF turn": has_unusual_validation_picture,
    "a row has a list of captions": has_list_of_captions,
    "a row lacks its caption or picture, or a column of pictures holds text": has_incomplete_row,
    "a picture has 16 bits, transparency, CMYK inks or an EXIF turn": has_unusual_picture,
    "a folder of images holds another file": has_stray_file,
    "an image is not square": has_oblong_image,
    "there is just one image, which is not square": has_one_oblong_image,
    "class images have yet to be generated": lacks_class_images,
    "there are more class than instance images": has_more_class_images,
    "the class images have another size than the instance images": has_class_images_of_another_size,
    "the images do not divide into batches": has_short_batch,
    "the images of a bucket do not divide into batches": has_short_batch,
    "a bucket has fewer images than a batch": has_small_bucket,
    "the batches do not divide among the ranks": has_batches_left_over,
    "the data set has a third column": has_third_column,
}
