"""Works through one script of the engine's order, and reports its cells and comparisons as they come."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Mapping, Sequence

from diffmend_plugins.audit.cells import NOT_MEASURED, unjudged
from diffmend_plugins.audit.differences import compare
from diffmend_plugins.audit.own_run import NAME
from diffmend_plugins.audit.pyramid_vae.auditor import Setting, Trainer
from diffmend_plugins.audit.pyramid_vae.jobs import EACH_FLAG, Job
from diffmend_plugins.audit.pyramid_vae.own_run import own_job
from diffmend_plugins.harness.worker import Tell


def audit_script(
    setting: Setting, script: Mapping[str, Any], jobs: Sequence[Job], order: Mapping[str, Any], tell: Tell
) -> None:
    file, sides = script["file"], script["sides"]
    trainers = {}
    for version in dict.fromkeys([file, *sides.values()]):
        trainers[version] = Trainer(setting, Path(version), _checkout_of(Path(version), script["origin"], order))
    tell(versions=trainers[file].versions)
    if order["command"]:
        try:
            job, swapped = own_job(order["command"], trainers[file].defaults)
        except (KeyError, ValueError, ZeroDivisionError) as error:
            reason = trainers[file].obstacle or f"a flag is missing, or a size is no whole number above 0 ({error})"
            tell(scenario=NAME, cell=unjudged(NOT_MEASURED, f"not measured: {reason}"))
            return
        tell(swapped=swapped)
        jobs = [job]
    for job in jobs:
        if not sides:
            tell(scenario=job.name, cell=trainers[file].examine(job).cell)
        elif job is not EACH_FLAG:  # which has no one run to compare
            found = {version: trainer.examine(job) for version, trainer in trainers.items()}
            cells = {side: found[version].cell for side, version in sides.items()}
            comparison = compare(found[sides["stock"]].outcome, found[sides["patched"]].outcome)
            tell(scenario=job.name, cell=found[file].cell, sides=cells, comparison=comparison)


def _checkout_of(file: Path, origin: str, order: Mapping[str, Any]) -> Path:
    """The engine's copy of a whole checkout has its own modules. A copy of the script alone takes the order's."""
    if file.as_posix().endswith(f"/{origin}"):
        around = file.parents[origin.count("/")]
        if (around / "video_vae").is_dir():
            return around
    return Path(order["path"][0])
