"""The targets: each is a folder of `patches/`, with its pins."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend import layout
from diffmend.errors import FormatError, UserError, unknown
from diffmend.patch import Patch, read_patch
from diffmend.pins import Pin, read_pins
from diffmend.textfile import Message, read_lines, read_message


class Target(NamedTuple):
    name: str
    subject: str
    needs: str
    next_steps: str
    bundled: Path | None  # a project that is copied instead of fetched
    marks: list[tuple[str, str]]  # a glob of paths, and a word that tells copies of those files from their siblings
    import_folders: list[str]  # what `run` puts on PYTHONPATH
    pins: list[Pin]
    patches: dict[str, Patch]
    auditor: str = ""  # the module that `audit` starts
    audited: Sequence[str] = ()  # globs of the scripts that it runs; one that starts with "!" leaves scripts out

    def pin(self, label: str | None) -> Pin:
        if not self.pins:
            raise UserError(
                f"{self.name} has no pin; name a folder that exists with --checkout, or add a pin with --pins"
            )
        for pin in self.pins:
            if label in (None, pin.label):
                return pin
        raise UserError(unknown(f"pin of {self.name}", str(label), [pin.label for pin in self.pins]))

    def marks_of(self, path: str) -> set[str]:
        return {word for glob, word in self.marks if fnmatchcase(path, glob)}

    @property
    def paths(self) -> list[str]:
        """The upstream files that its patches edit."""
        return sorted({path for patch in self.patches.values() for path, part in patch.files.items() if part.edits})


class Catalog:
    """diffmend's own patches and pins, and the user's. The user's win where the names are the same."""

    def __init__(self, patch_folders: Sequence[Path] = (), pin_files: Sequence[Path] = ()) -> None:
        for folder in patch_folders:
            if not any(folder.glob("*/*/*.patch")):
                raise UserError(
                    f"--patches {folder} holds no patch; they are read from {folder}/TARGET/TOPIC/NAME.patch"
                )
        self.folders = [layout.PATCHES, *patch_folders]
        self.pins: dict[tuple[str, str], Pin] = {}
        for path in (*reversed(pin_files), layout.PINS):
            for pin in read_pins(path):
                self.pins.setdefault((pin.target, pin.label), pin)

    @property
    def names(self) -> list[str]:
        found = (path for folder in self.folders for path in folder.iterdir() if path.is_dir())
        return sorted({path.name for path in found if not path.name.startswith((".", "_"))})

    def target(self, name: str) -> Target:
        if name not in self.names:
            raise UserError(unknown("target", name, self.names))
        about, bundled = Message({}, ""), None
        patches: dict[str, Patch] = {}
        for folder in (folder / name for folder in self.folders):
            path = folder / "target.txt"
            if path.is_file():
                about = read_message(path, read_lines(path), ("Subject", "Needs", "Bundled", "Mark", "Path", "Audit"))
                for line in about.headers.get("Mark", []):
                    if len(line.text.split()) != 2:
                        raise FormatError(path, line.number, "'Mark:' takes a glob of paths and one word")
                if len(about.words("Audit")) == 1:
                    raise FormatError(
                        path, about.words("Audit")[0].number, "'Audit:' takes a module and globs of scripts"
                    )
                bundled = folder / about.text("Bundled") if about.text("Bundled") else None
                if bundled and not bundled.is_dir():
                    raise FormatError(path, about.headers["Bundled"][0].number, f"there is no folder {bundled}")
            patches.update(_read_patches(folder))
        for patch in patches.values():
            for number, required in patch.requires:
                if required not in patches:
                    raise FormatError(patch.path, number, unknown("patch", required, patches))
        pins = [pin for pin in self.pins.values() if pin.target == name]
        marks = [(glob, word) for glob, word in map(str.split, about.values("Mark"))]
        folders = [line.text for line in about.words("Path")]
        auditor, *audited = [line.text for line in about.words("Audit")] or [""]
        subject, needs = about.text("Subject"), about.text("Needs")
        return Target(name, subject, needs, about.prose, bundled, marks, folders, pins, patches, auditor, audited)


def _read_patches(folder: Path) -> dict[str, Patch]:
    patches: dict[str, Patch] = {}
    for path in sorted(folder.rglob("*.patch")):
        if path.name.startswith("."):
            continue  # macOS leaves ._NAME files on foreign disks
        if path.parent.parent != folder:
            raise UserError(f"{path} is not in a topic; move it to {folder}/TOPIC/{path.name}")
        if path.stem in patches:
            raise UserError(f"{path} has the same name as {patches[path.stem].path}; rename one")
        patches[path.stem] = read_patch(path, lazily=folder.parent == layout.PATCHES)
    return patches
