"""Shows targets, pins and patches, with the error that each patch cures.

example:
  diffmend list --target diffusers --only sdxl-vae
"""

from __future__ import annotations

from argparse import Namespace

from diffmend.cli import output, shared
from diffmend.errors import UserError
from diffmend.patchfile import Catalog, Patch, Target

SHARED = "only skip with pins json"


def run(args: Namespace) -> int:
    catalog, selection = Catalog(args.patches, args.pins), shared.selection_of(args.only, args.skip, args.extra)
    targets = [catalog.target(name) for name in ([args.target] if args.target else catalog.names)]
    if any(selection):
        if not args.target:
            raise UserError("--only, --skip and --with choose among one target's patches; name it with --target")
        chosen = selection.to_apply(targets[0])
        targets = [
            targets[0]._replace(patches={name: targets[0].patches[name].within(chosen[name]) for name in chosen})
        ]
    if args.json:
        output.document({"targets": [_target_fields(target) for target in targets]})
    else:
        output.say("\n\n".join("\n".join(_lines(target)) for target in targets))
    return 0


def _lines(target: Target) -> list[str]:
    lines = [f"{target.name}: {target.subject}" if target.subject else target.name]
    for pin in target.pins:
        lines.append(
            f"  pin {pin.label}{' (default)' if pin is target.pins[0] else ''}: {pin.url} at {pin.commit[:12]}"
        )
    for patch in target.patches.values():
        lines.append(f"  {patch.topic}/{patch.name}{' (optional)' if patch.optional else ''}: {patch.subject}")
        lines += [f"      cures: {error}" for error in patch.cures]
        lines += [f"      departs from upstream: {patch.departs}"] if patch.departs else []
    return lines


def _target_fields(target: Target) -> dict[str, object]:
    return {
        "name": target.name,
        "subject": target.subject,
        "pins": [{"label": pin.label, "url": pin.url, "commit": pin.commit, "tree": pin.tree} for pin in target.pins],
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
        "problem": patch.problem,
        "departs": patch.departs,
        "formerly": [line.text for line in patch.formerly],
    }
