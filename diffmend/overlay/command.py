"""Works out which files a command needs patched."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.errors import Conflict, UserError
from diffmend.overlay.script import Script, script_of
from diffmend.patchfile import Target
from diffmend.planning import Plan, Selection, identify, unpatched_copies
from diffmend.system.notices import log
from diffmend.upstream import is_vacant
from diffmend.workspace import Origin, Tree, created_tree, recovered, with_its_record


class Run(NamedTuple):
    words: list[str]
    plans: list[Plan]  # the checkout's first, if there is one
    barred: list[Path]  # sibling scripts, which are neither planned nor able to stop it


def plan_run(words: Sequence[str], target: Target, where: Tree | Origin, selection: Selection) -> Run:
    """`where` is one script that the user has named, or a checkout."""
    words, script = list(words), script_of(words)
    file, own = Path(script.path), None
    if isinstance(where, Origin):
        if not file.is_file():
            _refuse_a_needless_checkout(script, target, where)
        elif where.folder(target).resolve() not in file.resolve().parents:
            own, is_alone = _outside(file, target, selection)
            around = None if any(where) else _checkout_of(file, own, target)
            if around:
                where = Origin(around)
            elif not any(where) and is_alone and is_vacant(where.folder(target)):
                return Run(words, [own] if own else [], [])
        where = created_tree(target, where)
    tree = recovered(where)
    if not file.is_file():
        file = tree.root / file
        if script.at is None or not file.is_file():
            raise UserError(f"there is no script {script.path}, here or in {tree.shown}")
        words[script.at] = str(file)
    if tree.only:
        if file.resolve() != tree.locate(tree.only[0]):
            log.info(f"note: {script.path} runs as it is; only {tree.shown / tree.only[0]} gets fixes")
        return Run(words, [Plan(target, tree, selection)], [])
    return _in_checkout(words, file.resolve(), own, target, tree, selection)


def _in_checkout(
    words: list[str], file: Path, own: Plan | None, target: Target, tree: Tree, selection: Selection
) -> Run:
    """`own` is the plan of a script that is a copy of one of the target's."""
    name = file.relative_to(tree.root).as_posix() if tree.root in file.parents else None
    if name in target.paths:
        own = None
    elif name and not own:
        for _, original in unpatched_copies(Plan(target, tree, selection), [name]):
            own = Plan(target, recovered(identify(file, original, target)), selection)
    if file.parent != tree.root and _has_imported_module(file.parent, file, target):
        raise UserError(
            f"{file.name} would import the modules beside it, and not those of {tree.shown}; name {file.parent} with --checkout"
        )
    origin = own.files.tree.only[1] if own and own.files.tree.only else name
    target, left_out = _narrowed(target, origin)
    plan = Plan(target, tree, selection)
    return Run(words, [plan, own] if own else [plan], [tree.root / path for path in left_out])


def _refuse_a_needless_checkout(script: Script, target: Target, origin: Origin) -> None:
    """A script that is not here may lie in a checkout that is yet to be made. A typo must not cost a download."""
    is_upstreams = script.at is not None and (any(origin) or Path(script.path).as_posix() in target.paths)
    if is_vacant(origin.folder(target)) and not is_upstreams:
        raise UserError(
            f"there is no script {script.path} here, and no checkout at {origin.folder(target)}; check its path, or name your checkout with --checkout"
        )


def _outside(script: Path, target: Target, selection: Selection) -> tuple[Plan | None, bool]:
    """The plan for a script outside the checkout, and whether it does without the checkout's other files."""
    is_alone = not _imported_paths(script, target)
    try:
        tree = recovered(with_its_record(identify(script, None, target)))
    except (UserError, Conflict):
        log.info(f"note: {script} is no script that diffmend knows, so it gets no fixes itself; see --file and --as")
        return None, is_alone
    plan = Plan(target, tree, selection)
    return plan, is_alone and not plan.missing_requirements


def _checkout_of(script: Path, own: Plan | None, target: Target) -> Path | None:
    """The folder in which the script has its upstream path, or else the one from which it imports the target's modules."""
    around = own and own.files.tree.checkout_around()
    if around:
        return around
    search_path = [Path(entry) for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep) if entry]
    for folder in (script.resolve().parent, *search_path, Path(), *script.resolve().parents):
        if _has_imported_module(folder, script, target):
            return folder
    return None


def _has_imported_module(folder: Path, script: Path, target: Target) -> bool:
    return any((folder / path).is_file() for path in _imported_paths(script, target))


def _imported_paths(script: Path, target: Target) -> list[str]:
    """The target's files in the packages that the script imports."""
    imported = set(re.findall(r"(?m)^\s*(?:from|import)\s+(\w+)", script.read_text("utf-8-sig", "replace")))
    return [path for path in target.paths if Path(path).with_suffix("").parts[0] in imported]


def _narrowed(target: Target, script: str | None) -> tuple[Target, set[str]]:
    """To one of many sibling scripts, and without the others, which it returns."""
    siblings = {path for patch in target.patches.values() if patch.per_script for path in patch.files}
    if script is None or script not in siblings:
        return target, set()
    left_out, patches = siblings - {script}, dict(target.patches)
    for name, patch in target.patches.items():
        if patch.per_script or left_out.issuperset(patch.files):
            patches[name] = patch.within([script])._replace(per_script=True)
    return target._replace(patches=patches), left_out
