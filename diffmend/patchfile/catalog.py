"""Finds the targets, patches and pins: diffmend's own, and those that the user names with `--patches` and `--pins`.

A target is a folder of `patches/`. It holds `target.txt`, `known.txt`, and one folder of patch files for each topic.
"""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from diffmend.errors import FormatError, UserError, unknown
from diffmend.patchfile.history import UpstreamFixes
from diffmend.patchfile.known import read_known
from diffmend.patchfile.patch import Patch, read_patch
from diffmend.patchfile.pins import Pin, read_pins
from diffmend.patchfile.scripts import ScriptNames
from diffmend.patchfile.target import Target
from diffmend.patchfile.target_file import Keywords, TargetFile
from diffmend.system import layout

_PATCH = "*.[pP][aA][tT][cC][hH]"  # in any letter case


class Catalog:
    """Where the user has a patch or a pin of the same name as ours, theirs is used. A target's name has no letter case."""

    def __init__(self, patch_folders: Sequence[Path] = (), pin_files: Sequence[Path] = ()) -> None:
        for folder in patch_folders:
            if not any(folder.glob(f"*/*/{_PATCH}")):
                raise UserError(
                    f"--patches {folder} holds no patch; they are read from {folder}/TARGET/TOPIC/NAME.patch"
                )
        self.folders: dict[str, list[Path]] = {}  # of each target, ours first
        for root in (layout.PATCHES, *patch_folders):
            for path in sorted(root.iterdir()):
                if path.is_dir() and not path.name.startswith((".", "_")):
                    self.folders.setdefault(path.name.lower(), []).append(path)
        self.pins: dict[tuple[str, str], Pin] = {}  # by target and label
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
        about = TargetFile()
        patches: dict[str, Patch] = {}
        for folder in folders:
            if (folder / "target.txt").is_file():
                about.read(folder / "target.txt")
            patches.update(_read_patches(folder, about.script_names))
        renamed = _former_names(patches)
        for patch in list(patches.values()):
            patches[patch.name] = _with_checked_requirements(patch, patches, renamed)
        return Target(
            name=folders[0].name,
            subject=about.message.text("Subject"),
            needs=about.message.text("Needs"),
            next_steps=about.message.prose,
            bundled=about.bundled,
            import_folders=[word.text for word in about.message.words("Path")],
            licence_from=about.message.text("Licence-From"),
            version_check=about.message.text("Version-Check"),
            tools=about.tools,
            audited=about.audited,
            scripts=about.scripts,
            groups=about.groups,
            keywords=Keywords(about.message, about.script_names),
            notes=about.notes,
            pins=[pin for pin in self.pins.values() if pin.target == name.lower()],
            patches=patches,
            known=read_known(folders),
            history=UpstreamFixes(folders, about.script_names),
            renamed=renamed,
        )


def _read_patches(folder: Path, names: ScriptNames) -> dict[str, Patch]:
    patches: dict[str, Patch] = {}
    for path in sorted(folder.rglob(_PATCH)):
        if path.name.startswith("."):
            continue  # macOS leaves ._NAME files on foreign disks
        if path.parent.parent != folder:
            raise UserError(f"{path} is not in a topic; move it to {folder}/TOPIC/{path.name}")
        if path.stem in patches:
            raise UserError(f"{path} has the same name as {patches[path.stem].path}; rename one")
        patches[path.stem] = read_patch(path, names)
    return patches


def _former_names(patches: dict[str, Patch]) -> dict[tuple[str, str], str]:
    """Map each former name of a patch, together with an upstream path, to the patch that holds that fix now."""
    renamed = {}
    for patch in patches.values():
        for line in patch.formerly:
            former = line.text.rpartition("/")[2]  # users' files may put a topic before it
            if former in patches:
                continue  # the name is in use, perhaps for the user's own copy of the old patch
            for path in filter(line.covers, patch.files):
                renamed[former, path] = patch.name
    return renamed


def _with_checked_requirements(patch: Patch, patches: dict[str, Patch], renamed: dict[tuple[str, str], str]) -> Patch:
    """A patch that the user wrote for an earlier release may require one of ours by its former name."""
    requires = []
    for line in patch.requires:
        if line.text in patches:
            requires.append(line)
            continue
        successors = {path: name for (former, path), name in renamed.items() if former == line.text}
        if not successors:
            raise FormatError(patch.path, line.number, unknown("patch", line.text, patches))
        for path, name in successors.items():
            if line.covers(path):
                requires.append(line._replace(text=name, paths=frozenset([path])))
    return patch._replace(requires=tuple(requires))
