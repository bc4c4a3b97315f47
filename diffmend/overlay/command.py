"""Works out which files a command needs patched.

The script may be upstream's own in a checkout, a renamed copy inside one, or a copy that lies anywhere else. A copy gets a
plan of its own, and the checkout from which it imports the target's modules gets another.
"""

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


class RunPlan(NamedTuple):
    words: list[str]
    plans: list[Plan]  # the checkout's first, if there is one
    barred: list[Path]  # sibling scripts, which are neither planned nor able to stop it


def plan_run(words: Sequence[str], target: Target, where: Tree | Origin, selection: Selection) -> RunPlan:
    """`where` is one script that the user has named, or a checkout."""
    words = list(words)
    script = script_of(words)
    file = Path(script.path)
    own = None  # the plan of a script that lies outside the checkout
    if isinstance(where, Origin):
        if not file.is_file():
            _refuse_a_needless_checkout(script, target, where)
        elif where.folder(target).resolve() not in file.resolve().parents:
            own, is_alone = _outside(file, target, selection)
            around = _checkout_of(file, own, target) if where.is_default else None
            if around:
                where = Origin(around)
            elif where.is_default and is_alone and is_vacant(where.folder(target)):
                return RunPlan(words, [own] if own else [], [])
        where = created_tree(target, where)
    tree = recovered(where)
    if not file.is_file():
        file = tree.root / file
        if script.at is None or not file.is_file():
            raise UserError(f"there is no script {script.path}, here or in {tree.shown}")
        words[script.at] = str(file)
    if tree.single:
        if file.resolve() != tree.locate(tree.single.name):
            log.info(f"note: {script.path} runs as it is; only {tree.shown / tree.single.name} gets fixes")
        return RunPlan(words, [Plan(target, tree, selection)], [])
    return _in_checkout(words, file.resolve(), own, target, tree, selection)


def _in_checkout(
    words: list[str], file: Path, own: Plan | None, target: Target, tree: Tree, selection: Selection
) -> RunPlan:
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
    origin = own.tree.single.upstream_path if own and own.tree.single else name
    target, left_out = _narrowed(target, origin)
    plan = Plan(target, tree, selection)
    return RunPlan(words, [plan, own] if own else [plan], [tree.root / path for path in left_out])


def _refuse_a_needless_checkout(script: Script, target: Target, origin: Origin) -> None:
    """A script that is not here may lie in a checkout that is yet to be made. A typo must not cost a download."""
    is_upstreams = script.at is not None and (not origin.is_default or Path(script.path).as_posix() in target.paths)
    if is_vacant(origin.folder(target)) and not is_upstreams:
        raise UserError(
            f"there is no script {script.path} here, and no checkout at {origin.folder(target)}; check its path, or name your checkout with --checkout"
        )


def _outside(script: Path, target: Target, selection: Selection) -> tuple[Plan | None, bool]:
    """Return the plan for a script outside the checkout, and whether it does without the checkout's other files."""
    is_alone = not _imported_paths(script, target)
    try:
        tree = recovered(with_its_record(identify(script, None, target)))
    except (UserError, Conflict):
        log.info(f"note: {script} is no script that diffmend knows, so it gets no fixes itself; see --file and --as")
        return None, is_alone
    plan = Plan(target, tree, selection)
    return plan, is_alone and not plan.missing_requirements


def _checkout_of(script: Path, own: Plan | None, target: Target) -> Path | None:
    """Return the folder in which the script has its upstream path, or else the one from which it imports the target's modules."""
    around = own and own.tree.checkout_around()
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
    """Return the target's files in the packages that the script imports."""
    imported = set(re.findall(r"(?m)^\s*(?:from|import)\s+(\w+)", script.read_text("utf-8-sig", "replace")))
    return [path for path in target.paths if Path(path).with_suffix("").parts[0] in imported]


def _narrowed(target: Target, script: str | None) -> tuple[Target, set[str]]:
    """Cut the target down to one of its sibling scripts. Return it, and the paths of the other siblings."""
    siblings: set[str] = set()
    for patch in target.patches.values():
        if patch.per_script:
            siblings.update(patch.files)
    if script is None or script not in siblings:
        return target, set()
    left_out, patches = siblings - {script}, dict(target.patches)
    for name, patch in target.patches.items():
        if patch.per_script or left_out.issuperset(patch.files):
            patches[name] = patch.within([script])._replace(per_script=True)
    return target._replace(patches=patches), left_out
