"""Turns the options that several commands have into a target, a tree and a selection."""

from __future__ import annotations

from argparse import Namespace
from typing import Sequence

from diffmend.cli import output
from diffmend.errors import UserError, quoted, unknown
from diffmend.patchfile import Catalog, Target
from diffmend.planning import Selection, identify
from diffmend.workspace import Origin, Tree

_HEED_SETTINGS = ("scan", "apply", "status", "diff", "run")


def target_of(args: Namespace) -> Target:
    catalog = Catalog(args.patches, args.pins)
    target = named_or_inferred_target(args)
    if not target:
        raise UserError(f"name a target with --target: {', '.join(catalog.names)}")
    pinned = {pin.target for pin in catalog.pins.values()}
    for other in sorted(pinned.difference(catalog.folders)):
        output.note(f"note: a pin is not used: {unknown('target', other, catalog.names)}")
    used = {folder.parent for folder in catalog.folders[target.name.lower()]}
    for folder in args.patches:
        if folder not in used:
            output.note(f"note: --patches {folder} has no folder {target.name}, so none of its patches is used")
    return target


def named_or_inferred_target(args: Namespace) -> Target | None:
    if args.target is not None:
        return Catalog(args.patches, args.pins).target(args.target)
    from diffmend.cli.inference import inferred_target  # which loads all of `scan`, so `apply` should not wait for it

    return inferred_target(args, targets_of(args))


def targets_of(args: Namespace) -> list[Target]:
    catalog = Catalog(args.patches, args.pins)
    return [catalog.target(name) for name in ([args.target] if args.target else catalog.names)]


def origin_of(args: Namespace) -> Origin:
    return Origin(args.checkout, args.pin, args.ref, args.source)


def place_of(args: Namespace, target: Target) -> Tree | Origin:
    """Return the script of `--file`, or else where the checkout is or comes from."""
    if args.original and not args.file:
        raise UserError("--as names the original of a --file; give that too")
    if not args.file:
        return origin_of(args)
    if origin_of(args).names_commit:
        raise UserError("--file is patched as it stands; leave out --pin, --ref and --source")
    return identify(args.file, args.original, target)


def selection_of(args: Namespace) -> Selection:
    return Selection(_split(args.only), _split(args.skip), _split(args.extra))


def selection_for(args: Namespace, targets: Sequence[Target]) -> Selection:
    """Return the checked selection, with what diffmend.ini adds for these targets. The command line wins."""
    typed = selection_of(args)
    typed.check(targets)
    settings = args.settings
    if args.command not in _HEED_SETTINGS or not (settings.skip or settings.extra):
        return typed
    stored = Selection(skip=settings.skip, extra=settings.extra)
    own = stored.known_to(targets)
    if own.words != stored.words:  # the others may be meant for another target
        catalog = Catalog(args.patches, args.pins)
        try:
            stored.check(list(map(catalog.target, catalog.names)))
        except UserError as error:
            raise UserError(f"{settings.file}: {error}") from None
    skip = [word for word in own.skip if word not in typed.words]
    extra = [] if typed.only else own.extra
    return Selection(typed.only, [*typed.skip, *skip], [*typed.extra, *extra])


def subject_of(args: Namespace) -> tuple[Target, Tree | Origin, Selection]:
    """Return what a command plans: the target, its files, and the patches."""
    target = target_of(args)
    selection = selection_for(args, [target])  # now, since a misspelt name should not cost a download
    return target, place_of(args, target), selection


def catalog_options(args: Namespace) -> str:
    """Return the options that a command which we suggest needs, to see the same patches and pins."""
    options = [f" --patches {quoted(folder)}" for folder in args.patches]
    options += [f" --pins {quoted(file)}" for file in args.pins]
    return "".join(options)


def _split(words: Sequence[str]) -> list[str]:
    """Commas separate names as spaces do. An empty word stays, to be refused: it must not come to mean everything."""
    names = [name for name in ",".join(words).split(",") if name]
    return names or list(words)
