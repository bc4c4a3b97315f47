"""Finds what `status`, `diff` and `revert` work on: the target's tree, or all scripts and checkouts under some PATHs."""

from __future__ import annotations

from argparse import Namespace
from pathlib import Path
from typing import Iterator, NamedTuple, Sequence

from diffmend.cli import commands, output, shared
from diffmend.errors import UserError, quoted
from diffmend.patchfile import Target
from diffmend.planning import Plan, Selection, identify
from diffmend.scan import files_in, folders_with_records, sort_out
from diffmend.system.notices import log
from diffmend.workspace import SingleFile, Tree, read_record, recovered, viewed_tree


class Subject(NamedTuple):
    target: Target
    tree: Tree


def paths_of(args: Namespace) -> list[Path]:
    if "" in args.paths:
        raise UserError("a PATH is empty; leave it out for this folder")
    return list(map(commands.path, args.paths))


def takes_paths(args: Namespace) -> bool:
    """Whether the command works on whatever lies under its PATHs, which by default is the current folder."""
    names_a_place = args.file or args.original or not shared.origin_of(args).is_default
    if args.paths and names_a_place:
        raise UserError("a PATH cannot go with --file, --as, --checkout, --pin, --ref or --source; leave one out")
    return bool(args.paths) or not (names_a_place or args.target is not None)


def viewed_plans(args: Namespace) -> Iterator[Plan]:
    """Yield the plan for the target's tree, or one for each script and checkout under the PATHs."""
    if not takes_paths(args):
        target, place, selection = shared.subject_of(args)
        with viewed_tree(target, place) as tree:
            yield Plan(target, tree, selection)
        return
    selection = shared.selection_for(args, shared.targets_of(args))
    for subject in scripts_under(args):
        own = selection_within(selection, subject)
        if own and own.parts(subject.target):
            yield Plan(subject.target, recovered(subject.tree), own)


def print_documents(args: Namespace, documents: list[dict[str, object]]) -> None:
    if args.json:
        output.document({"results": documents} if takes_paths(args) else documents[0])


def scripts_under(args: Namespace) -> list[Subject]:
    """Return the scripts and checkouts that `scan` would find under the PATHs."""
    paths = paths_of(args) or [Path()]
    file_sets, unchecked = sort_out(files_in(paths, args.settings.excludes).python, shared.targets_of(args))
    for file, reason, _ in unchecked:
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
    targets = {target.name: target for target in shared.targets_of(args)}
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
