"""The parsed command line."""

from __future__ import annotations

from pathlib import Path

from diffmend.catalog import Catalog, Target
from diffmend.errors import UserError
from diffmend.selection import Selection


class Options:
    command: str
    target: str | None
    checkout: Path | None
    file: Path | None
    upstream_path: str | None
    pin: str | None
    ref: str | None
    source: str | None
    only: list[str]
    skip: list[str]
    extra: list[str]
    strict: bool
    python: str | None
    patches: list[Path]
    pins: list[Path]
    out: Path | None
    branch: str | None
    json: bool
    scripts: list[str]
    scenarios: list[str]
    limit: float | None
    program: list[str]  # what follows `--`

    @property
    def selection(self) -> Selection:
        lists = (self.only, self.skip, self.extra)
        return Selection(*([name for word in words for name in word.split(",") if name] or words for words in lists))

    def catalog(self) -> Catalog:
        return Catalog(self.patches, self.pins)

    def load_target(self) -> Target:
        catalog = self.catalog()
        if self.target is None:
            raise UserError(f"name a target with --target: {', '.join(catalog.names)}")
        return catalog.target(self.target)
