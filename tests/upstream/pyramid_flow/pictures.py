"""The same pictures as plain files, and in the formats that people have."""

from itertools import cycle

from diffmend_plugins.tracer.formats import FORMATS, picture, save_as

LOSSLESS = [kind for kind in FORMATS if kind != "CMYK"]


def save_plain(files):
    for number, file in enumerate(files):
        _picture(number).convert("RGB").save(file)


def save_in_formats(files):
    for number, (file, kind) in enumerate(zip(files, cycle(LOSSLESS))):
        save_as(kind, _picture(number), file)


def _picture(number):
    return picture(48, 20 + 10 * number)
