"""Works out which files a command needs patched."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.errors import Conflict, UserError
from diffmend.patchfile import Target
from diffmend.planning import Plan, Selection, identify, unpatched_copies
from diffmend.system.launcher import script_at
from diffmend.system.notices import log
from diffmend.upstream import is_vacant
from diffmend.workspace import Origin, Tree, created_tree, recovered, with_its_record


class Run(NamedTuple):
    words: list[str]
    plans: list[Plan]  # the checkout's first, if there is one
    barred: list[Path]  # sibling scripts, which are neither planned nor able to stop it


def plan_run(words: Sequence[str], target: Target, where: Tree | Origin, selection: Selection) -> Run:
    """`where` is one script that the user has named, or a checkout."""
    words, at = list(words), script_at(words)
    given = Path(words[at]) if at is not None and os.path.isfile(words[at]) else None
    own = None
    if isinstance(where, Origin):
        if given and where.folder(target).resolve() not in given.resolve().parents:
            own, is_alone = _outside(given, target, selection)
            around = own and own.files.tree.checkout_around()
            if not any(where) and around:
                own, where = None, Origin(around)
            elif not any(where) and is_alone and is_vacant(where.folder(target)):
                return Run(words, [own] if own else [], [])
        where = created_tree(target, where)
    tree, script = recovered(where), None
    if at is not None:
        if not given and (tree.root / words[at]).is_file():
            words[at] = str(tree.root / words[at])
        path = Path(words[at]).resolve()
        if at == 0 and not path.is_file():
            raise UserError(f"there is no script {words[0]}, here or in {tree.shown}")
        script = path.relative_to(tree.root).as_posix() if tree.root in path.parents else None
    origin = own.files.tree.only[1] if own and own.files.tree.only else script
    target, left_out = _narrowed(target, None if tree.only else origin)
    plan = Plan(target, tree, selection)
    for name, original in unpatched_copies(plan, [script] if script else []):
        log.info(
            f"note: {name} looks like a copy of {original}, and runs without that file's fixes; name it with --file"
        )
    return Run(words, [plan, own] if own else [plan], [tree.root / name for name in left_out])


def _outside(script: Path, target: Target, selection: Selection) -> tuple[Plan | None, bool]:
    """The plan for a script outside the checkout, and whether it does without the checkout's other files."""
    modules = "|".join(re.escape(Path(path).with_suffix("").parts[0]) for path in target.paths)
    is_alone = not re.search(rf"(?m)^\s*(from|import)\s+({modules})\b", script.read_text("utf-8-sig", "replace"))
    try:
        tree = recovered(with_its_record(identify(script, None, target)))
    except (UserError, Conflict):
        log.info(f"note: {script} is no script that diffmend knows, so it gets no fixes itself; see --file and --as")
        return None, is_alone
    plan = Plan(target, tree, selection)
    return plan, is_alone and not plan.missing_requirements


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
