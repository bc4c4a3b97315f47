"""The targets: each is a folder of `patches/`, with its pins."""

from __future__ import annotations

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Collection, Mapping, NamedTuple, Sequence

from diffmend import layout
from diffmend.errors import FormatError, UserError, unknown
from diffmend.known import Known, read_known
from diffmend.patch import Patch, read_patch
from diffmend.pins import Pin, read_pins
from diffmend.textfile import Message, read_lines, read_message

_PATCH = "*.[pP][aA][tT][cC][hH]"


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
    known: Known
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

    def audits(self, path: str) -> bool:
        matching = [glob for glob in self.audited if fnmatchcase(path, glob.lstrip("!"))]
        return bool(matching) and not any(glob[0] == "!" for glob in matching)

    def narrowed(self, files: Mapping[str, Collection[str]]) -> Target:
        """With the named patches cut down to these of their files."""
        patches = dict(self.patches)
        for name, paths in files.items():
            patches[name] = patches[name]._replace(files={path: patches[name].files[path] for path in paths})
        return self._replace(patches=patches)

    def marks_of(self, path: str) -> set[str]:
        return {word for glob, word in self.marks if fnmatchcase(path, glob)}

    @property
    def paths(self) -> list[str]:
        """The upstream files that its patches edit."""
        return sorted({path for patch in self.patches.values() for path, part in patch.files.items() if part.edits})


class Catalog:
    """diffmend's own patches and pins, and the user's. The user's win where the names are the same, in any letter case."""

    def __init__(self, patch_folders: Sequence[Path] = (), pin_files: Sequence[Path] = ()) -> None:
        for folder in patch_folders:
            if not any(folder.glob(f"*/*/{_PATCH}")):
                raise UserError(
                    f"--patches {folder} holds no patch; they are read from {folder}/TARGET/TOPIC/NAME.patch"
                )
        self.folders: dict[str, list[Path]] = {}  # of each target
        for root in (layout.PATCHES, *patch_folders):
            for path in sorted(root.iterdir()):
                if path.is_dir() and not path.name.startswith((".", "_")):
                    self.folders.setdefault(path.name.lower(), []).append(path)
        self.pins: dict[tuple[str, str], Pin] = {}
        for path in (*reversed(pin_files), layout.PINS):
            for pin in read_pins(path):
                self.pins.setdefault((pin.target, pin.label), pin)

    @property
    def names(self) -> list[str]:
        return sorted(folders[0].name for folders in self.folders.values())

    def target(self, name: str) -> Target:
        folders = self.folders.get(name.lower())
        if not folders:
            raise UserError(unknown("target", name, self.names))
        about, bundled = Message({}, ""), None
        patches: dict[str, Patch] = {}
        for folder in folders:
            path = folder / "target.txt"
            if path.is_file():
                about = _read_about(path)
                bundled = folder / about.text("Bundled") if about.text("Bundled") else None
            patches.update(_read_patches(folder))
        for patch in patches.values():
            for number, required in patch.requires:
                if required not in patches:
                    raise FormatError(patch.path, number, unknown("patch", required, patches))
        auditor, *audited = [line.text for line in about.words("Audit")] or [""]
        return Target(
            name=folders[0].name,
            subject=about.text("Subject"),
            needs=about.text("Needs"),
            next_steps=about.prose,
            bundled=bundled,
            marks=[(glob, word) for glob, word in map(str.split, about.values("Mark"))],
            import_folders=[line.text for line in about.words("Path")],
            pins=[pin for pin in self.pins.values() if pin.target == name.lower()],
            patches=patches,
            known=read_known(folders),
            auditor=auditor,
            audited=audited,
        )


def _read_about(path: Path) -> Message:
    about = read_message(path, read_lines(path), ("Subject", "Needs", "Bundled", "Mark", "Path", "Audit"))
    for line in about.headers.get("Mark", []):
        if len(line.text.split()) != 2:
            raise FormatError(path, line.number, "'Mark:' takes a glob of paths and one word")
    if len(about.words("Audit")) == 1:
        raise FormatError(path, about.words("Audit")[0].number, "'Audit:' takes a module and globs of scripts")
    bundled = path.parent / about.text("Bundled")
    if not bundled.is_dir():
        raise FormatError(path, about.headers["Bundled"][0].number, f"there is no folder {bundled}")
    return about


def _read_patches(folder: Path) -> dict[str, Patch]:
    patches: dict[str, Patch] = {}
    for path in sorted(folder.rglob(_PATCH)):
        if path.name.startswith("."):
            continue  # macOS leaves ._NAME files on foreign disks
        if path.parent.parent != folder:
            raise UserError(f"{path} is not in a topic; move it to {folder}/TOPIC/{path.name}")
        if path.stem in patches:
            raise UserError(f"{path} has the same name as {patches[path.stem].path}; rename one")
        patches[path.stem] = read_patch(path, lazily=folder.parent == layout.PATCHES)
    return patches
