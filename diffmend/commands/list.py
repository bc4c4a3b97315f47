from __future__ import annotations

from diffmend import output
from diffmend.catalog import Target
from diffmend.options import Options
from diffmend.patch import Patch


def run(options: Options) -> int:
    catalog = options.catalog()
    targets = [catalog.target(name) for name in ([options.target] if options.target else catalog.names)]
    if options.target and any(options.selection):
        names = options.selection.to_apply(targets[0])
        targets = [targets[0]._replace(patches={name: targets[0].patches[name] for name in names})]
    if options.json:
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
        "requires": [line.text for line in patch.requires],
        "optional": patch.optional,
        "files": [path for path, part in patch.files.items() if part.edits],
        "proofs": patch.proofs,
    }
