"""Finds the scripts that an audit is about, by their names or paths, and plans what `apply` would do to each."""

from __future__ import annotations

import os
from contextlib import nullcontext
from pathlib import Path
from typing import ContextManager, Mapping, Sequence

from diffmend.audit.running import AuditedScript
from diffmend.errors import Conflict, UserError, unknown
from diffmend.patchfile import Target
from diffmend.planning import Plan, Selection, identify, likeliest
from diffmend.system.notices import log
from diffmend.workspace import Origin, SingleFile, Tree, viewed_tree


def tree_for(words: Sequence[str], target: Target, origin: Origin) -> ContextManager[Tree | None]:
    """A script of the user's own runs with their installed libraries, unless there is a checkout."""
    if origin.checkout and not origin.checkout.is_dir() and not origin.names_commit:
        raise UserError(f"there is no checkout at {origin.checkout}; `apply` makes one")
    are_own_files = bool(words) and all(map(os.path.isfile, words))
    around = _checkout_around(Path(words[0]), target) if are_own_files and target.is_one_program else None
    if around:
        if not origin.is_default and origin.folder(target).resolve() != around:
            raise UserError(f"{words[0]} runs on the modules of its own checkout, {around}; name no other, and no pin")
        return viewed_tree(target, Tree(around))
    if are_own_files and origin.is_default and not origin.folder(target).is_dir() and not target.is_one_program:
        return nullcontext()
    return viewed_tree(target, origin)


def _checkout_around(file: Path, target: Target) -> Path | None:
    return next((folder for folder in file.resolve().parents if _paths_in(Tree(folder), target)), None)


def scripts_named(
    words: Sequence[str], target: Target, tree: Tree | None, original: str | None
) -> list[AuditedScript]:
    """Without words, return all that the tree has. `original` is what the user says with `--as`."""
    known = _paths_in(tree, target)
    names = {file: target.name_of(path) for file, path in known.items()}
    files = [_named(word, known, names) for word in words] or list(known)
    scripts: dict[Path, AuditedScript] = {}
    for shown in files:
        file = shown.resolve()
        origin = _origin(shown, known.get(file), target, original)
        if target.is_one_program and not target.audits(origin):
            raise UserError(f"audit runs {', '.join(target.audited)}, and not {origin}; `watch` looks at any real run")
        if tree and file in known:
            shown = tree.shown / known[file]
        scripts[file] = AuditedScript(names.get(file, shown.stem), file, shown, origin, {}, [], [])
    if not scripts:
        raise UserError("the checkout has no script that audit knows; name yours with --script")
    return list(scripts.values())


def _origin(file: Path, path_in_checkout: str | None, target: Target, original: str | None) -> str:
    """Return the upstream script that the file is, or is most like. That decides its tiny model and its scenarios."""
    if original and not path_in_checkout:
        single = identify(file, original, target).single
        assert single
        return single.upstream_path
    candidates = [path for path in target.paths if target.audits(path) or target.is_one_program]
    if path_in_checkout:
        candidates.append(path_in_checkout)
    return likeliest(file.resolve(), target, candidates) if candidates else file.resolve().name


def _paths_in(tree: Tree | None, target: Target) -> dict[Path, str]:
    """Return the upstream path of each script that the checkout has and that the target audits, by its real file."""
    if not tree:
        return {}
    paths: set[str] = set()
    for glob in target.audited:
        if not glob.startswith("!"):
            paths.update(file.relative_to(tree.root).as_posix() for file in tree.root.glob(glob))
    audited = sorted(filter(target.audits, paths), key=lambda path: Path(path).stem)
    return {(tree.root / path).resolve(): path for path in audited}


def _named(word: str, known: Mapping[Path, str], names: Mapping[Path, str]) -> Path:
    given = Path(os.path.expanduser(word))
    if given.is_file():
        return given
    for file, path in known.items():
        if word in (path, names[file], file.name, file.stem):
            return file
    if given.is_dir():
        raise UserError(f"--script {word} is a folder; use --checkout")
    if "/" in word:
        raise UserError(f"--script {word} is not there; check the path")
    raise UserError(unknown("script", word, names.values()))


def plans_for(
    scripts: Sequence[AuditedScript], target: Target, tree: Tree | None, original: str | None
) -> dict[Path, Plan]:
    """Return a plan for each script that patches are known for."""
    known = _paths_in(tree, target)
    plans = {}
    for script in scripts:
        path = known.get(script.file)
        if path and path not in target.paths and not target.is_one_program:
            continue
        try:
            if tree and path:
                own = Tree(tree.root, None if target.is_one_program else SingleFile(path, path))
            else:
                own = identify(script.shown, original, target)
            plans[script.file] = Plan(target, own, Selection())
        except (UserError, Conflict) as error:
            log.info(f"note: no patch can be named for {script.shown}: {error}")
            continue
        for unit in plans[script.file].conflicts:
            log.info(f"note: {unit.patch.name} does not fit: {unit.detail}")
    return plans
