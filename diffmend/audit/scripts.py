"""Which scripts to audit, and what `apply` would do to each."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path
from typing import ContextManager, Mapping, Sequence

from diffmend.audit.running import Script
from diffmend.errors import Conflict, UserError, unknown
from diffmend.patchfile import Target
from diffmend.planning import Plan, Selection, identify, likeliest
from diffmend.system.notices import log
from diffmend.workspace import Origin, Tree, viewed_tree


def tree_for(words: Sequence[str], target: Target, origin: Origin) -> ContextManager[Tree | None]:
    """A script of the user's own runs with their installed libraries, unless there is a checkout."""
    if origin.checkout and not origin.checkout.is_dir() and not any(origin[1:]):
        raise UserError(f"there is no checkout at {origin.checkout}; `apply` makes one")
    is_alone = words and all(map(os.path.isfile, words)) and not (any(origin) or origin.folder(target).is_dir())
    return nullcontext() if is_alone else viewed_tree(target, origin)


def scripts_named(words: Sequence[str], target: Target, tree: Tree | None, original: str | None) -> list[Script]:
    """Without words, all that the tree has. `original` is the user's word on what their own are copies of."""
    known = _paths_in(tree, target) if tree else {}
    prefix = target.audited[0].rpartition("/")[2].partition("*")[0]
    names = {file: _short(Path(path).stem, prefix) for file, path in known.items()}
    scripts: dict[Path, Script] = {}
    for shown in [_named(word, known, names) for word in words] or known:
        file = shown.resolve()
        paths = [*filter(target.audits, target.paths), *filter(None, [known.get(file)])]
        given = identify(shown, original, target).only if original and file not in known else None
        origin = given[1] if given else likeliest(file, target, paths) if paths else file.name
        shown = tree.shown / known[file] if tree and file in known else shown
        scripts[file] = Script(names.get(file, shown.stem), file, shown, origin, {}, [], [])
    if not scripts:
        raise UserError("the checkout has no script that audit knows; name yours with --script")
    return list(scripts.values())


def _paths_in(tree: Tree, target: Target) -> dict[Path, str]:
    found = {path for glob in target.audited if glob[0] != "!" for path in tree.root.glob(glob)}
    paths = filter(target.audits, (path.relative_to(tree.root).as_posix() for path in found))
    return {(tree.root / path).resolve(): path for path in sorted(paths, key=lambda path: Path(path).stem)}


def _short(stem: str, prefix: str) -> str:
    return (stem[len(prefix) :].lstrip("_") if stem.startswith(prefix) else "") or stem


def _named(word: str, known: Mapping[Path, str], names: Mapping[Path, str]) -> Path:
    given = Path(os.path.expanduser(word))
    if given.is_file():
        return given
    for file, path in known.items():
        if word in (path, names[file], file.name, file.stem):
            return file
    if "/" in word or given.is_dir():
        raise UserError(
            f"--script {word} is {'a folder; use --checkout' if given.is_dir() else 'not there; check the path'}"
        )
    raise UserError(unknown("script", word, names.values()))


def plans_for(scripts: Sequence[Script], target: Target, tree: Tree | None, original: str | None) -> dict[Path, Plan]:
    """For those that patches are known for."""
    known, plans = _paths_in(tree, target) if tree else {}, {}
    for script in scripts:
        path = known.get(script.file)
        if path not in (None, *target.paths):
            continue
        try:
            own = Tree(tree.root, (path, path)) if tree and path else identify(script.shown, original, target)
            plans[script.file] = Plan(target, own, Selection())
        except (UserError, Conflict) as error:
            log.info(f"note: no patch can be named for {script.shown}: {error}")
            continue
        for unit in plans[script.file].conflicts:
            log.info(f"note: {unit.patch.name} does not fit: {unit.detail}")
    return plans
