"""`diffmend list` shows the targets with their pins, groups and patches. It reads no checkout."""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import output, shared
from diffmend.errors import UserError
from diffmend.patchfile import Catalog, Patch, Target


def run(args: Namespace) -> int:
    catalog = Catalog(args.patches, args.pins)
    names = [args.target] if args.target else catalog.names
    targets = [catalog.target(name) for name in names]
    selection = shared.selection_of(args)
    if selection.words:
        if not args.target:
            raise UserError("--only, --skip and --with choose among one target's patches; name it with --target")
        (target,) = targets
        selection.check(targets)
        patches = {name: target.patches[name].within(paths) for name, paths in selection.to_apply(target).items()}
        targets = [target._replace(patches=patches)]
    if args.json:
        output.document({"targets": [_target_fields(target) for target in targets]})
    else:
        output.say("\n\n".join(map(_text, targets)))
    return 0


def _text(target: Target) -> str:
    lines = [f"{target.name}: {target.subject}" if target.subject else target.name]
    for pin in target.pins:
        label = f"{pin.label} (default)" if pin is target.pins[0] else pin.label
        lines.append(f"  pin {label}: {pin.url} at {pin.commit[:12]}")
    for name, paths in target.groups.items():
        lines.append(f"  group {name}: {' '.join(map(target.name_of, paths))}")
    for patch in target.patches.values():
        optional = " (optional)" if patch.optional else ""
        lines.append(f"  {patch.topic}/{patch.name}{optional}: {patch.subject}")
        lines += [f"      cures: {error}" for error in patch.cures]
        if patch.departs:
            lines.append(f"      departs from upstream: {patch.departs}")
    return "\n".join(lines)


def _target_fields(target: Target) -> dict[str, object]:
    return {
        "name": target.name,
        "subject": target.subject,
        "pins": [{"label": pin.label, "url": pin.url, "commit": pin.commit, "tree": pin.tree} for pin in target.pins],
        "groups": target.groups,
        "patches": [_patch_fields(patch) for patch in target.patches.values()],
    }


def _patch_fields(patch: Patch) -> dict[str, object]:
    return {
        "name": patch.name,
        "topic": patch.topic,
        "subject": patch.subject,
        "cures": patch.cures,
        "reports": patch.reports,
        "requires": list(dict.fromkeys(line.text for line in patch.requires)),
        "optional": patch.optional,
        "files": [path for path, part in patch.files.items() if part.edits],
        "proofs": [line.text for line in patch.proofs],
        "severity": patch.severity,
        "impact": patch.impact,
        "problem": patch.problem,
        "departs": patch.departs,
        "formerly": [line.text for line in patch.formerly],
    }
