"""Looks at the listed images, says what is wrong with each, and prints and counts those findings."""

from __future__ import annotations

import os
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Iterable, Iterator

from diffmend_plugins.tools.images.listing import Entry, Finding
from diffmend_plugins.tools.images.pictures import Picture, look_at
from diffmend_plugins.tools.images.reading import Reading
from diffmend_plugins.tools.reporting import Progress

_AT_A_TIME = 64  # which bounds the memory
_MOST_ENLARGED = 2


def with_pictures(entries: Iterable[Entry]) -> Iterator[tuple[Entry, Picture]]:
    rest = iter(entries)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        while chunk := list(islice(rest, _AT_A_TIME)):
            yield from zip(chunk, pool.map(look_at, [entry.source for entry in chunk]))


def of_picture(entry: Entry, picture: Picture, resolution: int, reading: Reading) -> Iterator[Finding]:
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
    elif picture.is_transparent and reading.shows_pictures:
        yield Finding(entry.place, "transparent", "the script lays it over white", is_note=True)
    elif picture.is_transparent:
        advice = "the script trains on the colours hidden under its transparent pixels; lay it over a background"
        yield Finding(entry.place, "transparent", advice)
    if picture.has_32_bits and reading.shows_pictures:
        yield Finding(entry.place, "refused", "it has 32 bits a pixel, so the script stops; save it with 8 or 16")
    if picture.is_clipped and not reading.shows_pictures:
        advice = "the script turns every value above 255 into white; scale it to 8 bits"
        yield Finding(entry.place, "clipped", f"it has more than 8 bits, and {advice}")
    if picture.has_inks and not reading.shows_pictures:
        yield Finding(entry.place, "CMYK", "the script ignores its profile, which shifts its colours; save it as RGB")


class Report:
    """Prints each finding as it comes, and counts the problems. A note is no problem."""

    def __init__(self, total: int, things: str) -> None:
        self.progress = Progress(total, things)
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

    def close(self) -> bool:
        """Print the verdict, and return whether all is well."""
        counts = ", ".join(f"{kind} {count:,}" for kind, count in self.problems.most_common())
        verdict = f"Problems: {counts}." if counts else "No problem found."
        self.progress.say(f"{self.progress.total:,} {self.progress.things}. {verdict}")
        return not counts
