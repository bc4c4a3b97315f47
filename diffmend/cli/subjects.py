"""Works out the target of a command that was given no `--target`, from the files that it names, as `scan` does."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.cli import commands
from diffmend.errors import UserError, quoted
from diffmend.patchfile import Catalog, Target
from diffmend.planning import Selection, identify
from diffmend.scan import files_in, folders_with_records, sort_out
from diffmend.system.launcher import script_at, split
from diffmend.system.notices import log
from diffmend.workspace import SingleFile, Tree, read_record


class Subject(NamedTuple):
    target: Target
    tree: Tree


def targets_of(args: Namespace) -> list[Target]:
    catalog = Catalog(args.patches, args.pins)
    return [catalog.target(name) for name in ([args.target] if args.target else catalog.names)]


def paths_of(args: Namespace) -> list[Path]:
    if "" in args.paths:
        raise UserError("a PATH is empty; leave it out for this folder")
    return list(map(commands.path, args.paths))


def inferred_target(args: Namespace) -> Target | None:
    """Return the one target that the script or the checkout of these options belongs to."""
    targets = targets_of(args)
    original = Path(args.original).as_posix() if args.original else None
    scripts = [path for path in _scripts_named(args) if path.is_file()]
    if original:
        found = [target for target in targets if target.paths_ending_in(original)]
    elif args.checkout and args.checkout.is_dir():
        found = [target for target in targets if any((args.checkout / path).is_file() for path in target.paths)]
    else:
        file_sets, _ = sort_out(scripts, targets)
        found = list({file_set.target.name: file_set.target for file_set in file_sets}.values())
    return found[0] if len(found) == 1 else None


def _scripts_named(args: Namespace) -> list[Path]:
    words = split(args.words[0]) if len(args.words) == 1 else args.words
    at = script_at(words)
    names = [args.file, *(args.scripts or ()), None if at is None else words[at]]
    return [commands.path(str(name)) for name in names if name]


def scripts_under(args: Namespace) -> list[Subject]:
    """Return the scripts and checkouts that `scan` would find under the PATHs."""
    paths = paths_of(args) or [Path()]
    file_sets, unchecked = sort_out(files_in(paths, args.settings.excludes).python, targets_of(args))
    for file, reason in unchecked:
        log.info(f"note: {file} is not checked: {reason}")
    if not file_sets:
        raise UserError("found no script that diffmend knows; name a PATH, or a target with --target")
    subjects = []
    for target, tree, files in file_sets:
        own_files = {name: files for name, patch in target.patches.items() if patch.per_script}
        subjects.append(Subject(target.narrowed(own_files), tree))
    return subjects


def patched_under(args: Namespace) -> list[Subject]:
    """Return all that has a record under the PATHs. A script counts however much it was edited since."""
    targets = {target.name: target for target in targets_of(args)}
    subjects: dict[object, Subject] = {}
    for path in paths_of(args) or [Path()]:
        found = _recorded_in(path, targets, args.target) if path.is_dir() else [_of_file(path, targets)]
        for subject in found:
            subjects[subject.target.name, subject.tree.root, subject.tree.single] = subject
    return list(subjects.values())


def recorded_patches(found: Sequence[Subject]) -> set[str]:
    names: set[str] = set()
    for _, tree in found:
        for entries in read_record(tree).values():
            names.update(*(entry.digests for entry in entries))
    return names


def selection_within(selection: Selection, subject: Subject) -> Selection | None:
    """Keep the words that mean something for this subject. Return None if `--only` names nothing of it."""
    own = selection.known_to([subject.target], recorded_patches([subject]))
    return None if selection.only and not own.only else own


def _recorded_in(top: Path, targets: dict[str, Target], only: str | None) -> list[Subject]:
    for above in top.resolve().parents:
        if any(top.resolve() in (above / name).parents for name in read_record(Tree(above))):
            raise UserError(
                f"{top} was patched as a part of {above}; use revert {quoted(above)}, or name single files"
            )
    subjects = []
    for folder in folders_with_records(top):
        for name, (entry, *_) in read_record(Tree(folder)).items():
            if entry.target in targets:
                single = None if name == entry.upstream_path else SingleFile(name, entry.upstream_path)
                subjects.append(Subject(targets[entry.target], Tree(folder, single)))
            elif not only:
                raise UserError(
                    f"{folder / name} has fixes of the target {entry.target}; name its folder with --patches"
                )
    return subjects


def _of_file(file: Path, targets: dict[str, Target]) -> Subject:
    file_sets, _ = sort_out(files_in([file]).python, list(targets.values()))
    if not file_sets:
        raise UserError(f"{file} is no script that diffmend knows or has patched; check the path")
    target, _, files = file_sets[0]
    return Subject(target, identify(file, next(iter(files)), target))
