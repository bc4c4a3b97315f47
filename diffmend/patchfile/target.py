"""A target is an upstream project that diffmend mends, with its pins, its scripts and its patches."""

from __future__ import annotations

from pathlib import Path
from typing import Collection, Mapping, NamedTuple

from diffmend.errors import UserError, unknown
from diffmend.patchfile.history import UpstreamFixes
from diffmend.patchfile.known import Known
from diffmend.patchfile.patch import Patch
from diffmend.patchfile.pins import Pin
from diffmend.patchfile.scripts import is_picked
from diffmend.patchfile.target_file import Keywords, Note


class Target(NamedTuple):
    name: str
    subject: str
    needs: str  # what to install; `apply` prints this and the next steps
    next_steps: str
    bundled: Path | None  # a project that is copied instead of fetched
    import_folders: list[str]  # what `run` puts on PYTHONPATH
    licence_from: str  # an upstream file whose opening comment heads each file that a pull request adds
    version_check: str  # the function by which a script refuses an older release of upstream
    tools: dict[str, str]  # the module behind each of `audit`, `check`, `export` and `selftest`, or an empty string
    audited: list[str]  # globs of the scripts that `audit` runs
    scripts: dict[str, str]  # the upstream path of each script, by its short name
    groups: dict[str, list[str]]  # the upstream paths in each named group of scripts
    keywords: Keywords
    notes: list[Note]
    pins: list[Pin]
    patches: dict[str, Patch]
    known: Known
    history: UpstreamFixes
    renamed: dict[tuple[str, str], str]  # by a former name and an upstream path, the patch that holds that fix now

    @property
    def paths(self) -> list[str]:
        """The upstream files that its patches edit."""
        paths = set()
        for patch in self.patches.values():
            for path, part in patch.files.items():
                if part.edits:
                    paths.add(path)
        return sorted(paths)

    @property
    def is_one_program(self) -> bool:
        """Whether its scripts import files that its patches edit, so that no script runs or is mended on its own."""
        folders = {Path(folder) for folder in self.import_folders}
        return any(folders.intersection(Path(path).parents) for path in self.paths)

    def paths_ending_in(self, ending: str) -> list[str]:
        return [path for path in self.paths if f"/{path}".endswith(f"/{ending}")]

    def name_of(self, path: str) -> str:
        """Return the short name of a script.

        One that `target.txt` does not name yet goes by its file's name, without the start that the audited scripts share.
        """
        for name, own_path in self.scripts.items():
            if own_path == path:
                return name
        stem = Path(path).stem
        shared = Path(self.audited[0]).name.partition("*")[0] if self.audited else ""
        if stem.startswith(shared):
            return stem[len(shared) :].lstrip("_") or stem
        return stem

    def pin(self, label: str | None) -> Pin:
        """Return the pin with this label, or the default pin."""
        if not self.pins:
            raise UserError(
                f"{self.name} has no pin; name a folder that exists with --checkout, or add a pin with --pins"
            )
        for pin in self.pins:
            if label in (None, pin.label):
                return pin
        raise UserError(unknown(f"pin of {self.name}", str(label), [pin.label for pin in self.pins]))

    def audits(self, path: str) -> bool:
        return bool(self.audited) and is_picked(path, self.audited, {})

    def required(self, name: str, path: str) -> list[str]:
        """Return the patches that this patch requires in this file. A record may name a patch that we do not have."""
        if name not in self.patches:
            return []
        return [line.text for line in self.patches[name].requires if line.covers(path) and line.text in self.patches]

    def narrowed(self, files: Mapping[str, Collection[str]]) -> Target:
        """Return this target with each of the named patches cut down to these of its files."""
        patches = dict(self.patches)
        for name, paths in files.items():
            patches[name] = patches[name].within(paths)
        return self._replace(patches=patches)
