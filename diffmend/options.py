"""The parsed command line."""

from __future__ import annotations

from pathlib import Path

from diffmend import output
from diffmend.catalog import Catalog, Target
from diffmend.errors import UserError, unknown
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
    pretend_gpu: bool
    program: list[str]  # what follows `--`

    @property
    def selection(self) -> Selection:
        lists = (self.only, self.skip, self.extra)
        return Selection(*([name for word in words for name in word.split(",") if name] or words for words in lists))

    @property
    def own_files(self) -> str:
        """The options that another command needs to see the same patches and pins."""
        given = [*(("patches", path) for path in self.patches), *(("pins", path) for path in self.pins)]
        return "".join(f" --{flag} {output.quoted(path)}" for flag, path in given)

    def catalog(self) -> Catalog:
        return Catalog(self.patches, self.pins)

    def load_target(self) -> Target:
        catalog = self.catalog()
        if self.target is None:
            raise UserError(f"name a target with --target: {', '.join(catalog.names)}")
        target = catalog.target(self.target)
        for name in sorted({pin.target for pin in catalog.pins.values()}.difference(catalog.folders)):
            output.note(f"note: a pin is not used: {unknown('target', name, catalog.names)}")
        for folder in self.patches:
            if all(own.parent != folder for own in catalog.folders[target.name.lower()]):
                output.note(f"note: --patches {folder} has no folder {target.name}, so none of its patches is used")
        return target
