from __future__ import annotations

import os
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from diffmend import audit_report, checkout, layout, output
from diffmend.auditing import Script, run_auditor
from diffmend.catalog import Target
from diffmend.copies import identify
from diffmend.cures import name_cures
from diffmend.errors import Conflict, UserError, unknown
from diffmend.files import Files
from diffmend.options import Options
from diffmend.plan import Plan
from diffmend.selection import Selection
from diffmend.tree import Tree


def run(options: Options) -> int:
    target = options.load_target()
    if not target.auditor:
        raise UserError(f"{target.name} has no audit; `verify` runs its proofs")
    if options.only or options.skip or options.extra:
        raise UserError("audit runs the scripts as they stand; choose patches with apply, and scripts with --script")
    out = options.out or layout.cache_folder() / "reports" / target.name
    out.mkdir(parents=True, exist_ok=True)  # before the wait
    words = list(dict.fromkeys([*options.scripts, *([str(options.file)] if options.file else [])]))
    with ExitStack() as stack:
        tree = (
            stack.enter_context(checkout.viewed(_without_file(options), target))
            if _needs_tree(options, target, words)
            else None
        )
        known = _scripts_of(tree, target) if tree else {}
        scripts = list(
            {each.file: each for each in (_named(word, known) for word in words)}.values() or known.values()
        )
        if not scripts:
            raise UserError(
                f"{options.checkout or 'the checkout'} has no script that audit knows; name yours with --script"
            )
        folders = [str((tree.root / name).absolute()) for name in target.import_folders] if tree else []
        plans = _plans(scripts, known, tree, target, options.upstream_path)
        order: dict[str, object] = {"path": folders, "scenarios": options.scenarios, "limit": options.limit}
        order["on_device"] = options.pretend_gpu
        audit = partial(run_auditor, target.auditor, order=order, python=options.python)
        scenarios = audit(scripts)
        name_cures(scripts, plans, audit)
    scripts = [script for script in scripts if script.cells]
    if not scripts:
        raise UserError("none of these scripts has the flags for those scenarios; leave --scenario out")
    is_clean = all(cell.is_ok for script in scripts for cell in script.cells.values())
    sheet = out / "audit.html"
    if options.json:
        fields = audit_report.as_json(scripts, scenarios)
        output.document({"target": target.name, "ok": is_clean, "sheet": str(sheet), **fields})
    else:
        audit_report.show(scripts, scenarios)
    sheet.write_text(audit_report.as_html(scripts, scenarios), encoding="utf-8", errors="replace")
    output.note(f"Wrote each image with its captions to {sheet}")
    _note_next_step(scripts, known, tree, target)
    return 0 if is_clean else 1


def _without_file(options: Options) -> Options:
    plain = Options()
    vars(plain).update(vars(options), file=None)
    return plain


def _needs_tree(options: Options, target: Target, words: list[str]) -> bool:
    """A script of the user's own runs with their installed libraries, unless there is a checkout."""
    is_named = options.checkout or options.pin or options.ref or options.source
    if options.checkout and not options.checkout.is_dir() and not (options.pin or options.ref or options.source):
        raise UserError(f"there is no checkout at {options.checkout}; `apply` makes one")
    return bool(
        is_named or checkout.folder_of(options, target).is_dir() or not words or not all(map(os.path.isfile, words))
    )


def _scripts_of(tree: Tree, target: Target) -> dict[str, Script]:
    """By upstream path. Each is named by what its name has beyond that of the others."""
    found = {path for glob in target.audited if glob[0] != "!" for path in tree.root.glob(glob)}
    paths = list(filter(target.audits, (path.relative_to(tree.root).as_posix() for path in found)))
    prefix = target.audited[0].rpartition("/")[2].partition("*")[0]
    return {
        path: Script(_short(Path(path).stem, prefix), (tree.root / path).resolve(), tree.shown / path, {}, [])
        for path in sorted(paths, key=lambda path: Path(path).stem)
    }


def _short(stem: str, prefix: str) -> str:
    return (stem[len(prefix) :].lstrip("_") if stem.startswith(prefix) else "") or stem


def _named(word: str, known: dict[str, Script]) -> Script:
    file = Path(os.path.expanduser(word))
    if file.is_file():
        own = Script(file.stem, file.resolve(), file, {}, [])
        return next((script for script in known.values() if script.file == own.file), own)
    for path, script in known.items():
        if word in (path, script.name, script.file.name, script.file.stem):
            return script
    if "/" in word or file.is_dir():
        raise UserError(
            f"--script {word} is {'a folder; use --checkout' if file.is_dir() else 'not there; check the path'}"
        )
    raise UserError(unknown("script", word, [script.name for script in known.values()]))


def _plans(
    scripts: list[Script], known: dict[str, Script], tree: Tree | None, target: Target, original: str | None
) -> dict[Path, Plan]:
    """What `apply` would do to each script that it knows."""
    upstream_paths = {script.file: path for path, script in known.items()}
    plans = {}
    for script in scripts:
        if tree and upstream_paths.get(script.file) not in (None, *target.paths):
            continue
        try:
            if tree and script.file in upstream_paths:
                own = Tree(tree.root)
                own.only = (upstream_paths[script.file],) * 2
            else:
                own = identify(script.shown, original, target)
            plan = Plan(target, Files(own, target.name, target.known), Selection())
        except (UserError, Conflict) as error:
            if original:
                raise
            output.note(f"note: no patch can be named for {script.shown}: {error}")
            continue
        plans[script.file] = plan
        for unit in plan.conflicts:
            output.note(f"note: {unit.patch.name} does not fit: {unit.detail}")
    return plans


def _note_next_step(scripts: list[Script], known: dict[str, Script], tree: Tree | None, target: Target) -> None:
    upstream = {script.file for script in known.values()}
    curable = [script for script in scripts if any(cell.cures for cell in script.cells.values())]
    places = [
        f"--checkout {output.quoted(tree.shown)}"
        if tree and script.file in upstream
        else f"--file {output.quoted(script.shown)}"
        for script in curable
    ]
    for place in dict.fromkeys(places):
        output.note(f"To put the cures in: apply --target {target.name} {place}")
