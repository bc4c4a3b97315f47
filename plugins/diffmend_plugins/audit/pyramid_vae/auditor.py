"""Runs one version of the VAE's trainer through its jobs. As for diffusers, only the forks load torch."""

from __future__ import annotations

import shutil
import tempfile
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, Sequence

from diffmend_plugins.audit.cells import CRASH, NOT_MEASURED, OK, judged_by, refused, unjudged
from diffmend_plugins.audit.differences import Fault, Fed, Outcome, Stop
from diffmend_plugins.audit.failures import failed, last_line
from diffmend_plugins.audit.own_run import NAME
from diffmend_plugins.audit.pyramid_vae.checks import CHECKS, rows_of
from diffmend_plugins.audit.pyramid_vae.data import Data
from diffmend_plugins.audit.pyramid_vae.jobs import EACH_FLAG, FIRST_STAGE, FLAG_JOBS, USUAL, Job
from diffmend_plugins.audit.pyramid_vae.log import Observed, VaeLog
from diffmend_plugins.audit.single_flags import summed_up
from diffmend_plugins.harness.forkserver import Failure, ForkServer

_FORKED = f"{__package__}.forked"
_LIBRARIES = ["cv2", "IPython.terminal.embed", "jsonlines", "tensorboardX", "timm.models.layers", "torchvision"]
_LIBRARIES += ["diffusers.models.attention", "diffusers.models.lora", "diffusers.hooks"]


def start_server(scratch: Path, on_device: bool) -> ForkServer:
    """Upstream's own modules are imported by each fork, so one server serves every version."""
    (scratch / "tmp").mkdir()
    own = {"TMPDIR": str(scratch / "tmp"), "HF_HOME": str(scratch / "hub")}
    return ForkServer([_FORKED], optional=_LIBRARIES, environment=own, on_device=on_device)


def _call(name: str, *arguments: Any) -> Any:
    return getattr(import_module(_FORKED), name)(*arguments)


class Setting(NamedTuple):
    server: ForkServer
    scratch: Path
    limit: float
    on_device: bool


class Examined(NamedTuple):
    cell: dict[str, Any]
    outcome: Outcome | Stop  # for a comparison


def _stopped(cell: dict[str, Any]) -> Examined:
    return Examined(cell, Stop(cell["text"], cell["state"] == CRASH, cell["state"] == OK))


class Trainer:
    def __init__(self, setting: Setting, script: Path, checkout: Path) -> None:
        """The script imports its modules from `checkout`."""
        self._setting, self._script, self._checkout = setting, script, checkout
        self._folder = Path(tempfile.mkdtemp(dir=setting.scratch))
        self._models = self._folder / "models"
        self._made: dict[object, tuple[Path, list[VaeLog]]] = {}
        self.defaults: dict[str, object] = {}
        self.versions: dict[str, str] = {}
        self.obstacle = ""  # why no further job can be measured
        try:
            ((self.defaults, self.versions),) = self._in_fork("prepare", str(script), setting.scratch, self._models)
        except Failure as failure:
            self.obstacle = f"it does not start: {last_line(failure)}"

    def examine(self, job: Job) -> Examined:
        if self.obstacle:
            return _stopped(unjudged(NOT_MEASURED, f"not measured: {self.obstacle}"))
        if job is EACH_FLAG:
            return _stopped(summed_up({each.name: self.examine(each).cell for each in FLAG_JOBS}))
        try:
            seen = self._play(job)
        except Failure as failure:
            if job.may_refuse and job.may_refuse in failure.message:
                return _stopped(refused(" ".join(failure.message.split())))
            if failure.kind == "Timeout":
                self.obstacle = f"{job.name} hung; --limit allows more time"
            return _stopped(failed(failure, self._script, {}, job.name == NAME))
        cell = judged_by(CHECKS, seen)
        return Examined(cell, _outcome(seen, cell))

    def _play(self, job: Job) -> Observed:
        data = Data(self._setting.scratch / job.data, job.data)
        if not data.folder.exists():
            data.write()
        output = Path(tempfile.mkdtemp(dir=self._folder))
        flags = list(job.flags)
        reference: list[VaeLog] = []
        if job.reference is not None:
            earlier, reference = self._once(job.reference, job.ranks, data)
            if job.resumes:
                _go_back(earlier, output)
        if job.first_stage is not None:
            earlier, _ = self._once(job.first_stage, job.ranks, data)
            if job.shares_output:
                earlier = shutil.copytree(earlier, output, dirs_exist_ok=True)
            flags = [word.replace(FIRST_STAGE, str(earlier / "checkpoint.pth")) for word in flags]
        try:
            return Observed(job, data, self._run(flags, job.ranks, data, output, job.ambient), reference)
        finally:
            shutil.rmtree(output)

    def _once(self, flags: tuple[str, ...], ranks: int, data: Data) -> tuple[Path, list[VaeLog]]:
        """Several jobs share a run that they are held against."""
        key = flags, ranks, data.kind
        if key not in self._made:
            output = Path(tempfile.mkdtemp(dir=self._folder))
            self._made[key] = output, self._run(flags, ranks, data, output)
        return self._made[key]

    def _run(self, own: Sequence[str], ranks: int, data: Data, output: Path, ambient: int = 0) -> list[VaeLog]:
        scratch, on_device = self._setting.scratch, self._setting.on_device
        models = ["--model_path", self._models / "vae", "--lpips_ckpt", self._models / "lpips.pth"]
        flags = [*USUAL.split(), *own, *models, *data.flags, "--output_dir", output]
        logs = Path(tempfile.mkdtemp(dir=scratch / "tmp"))
        return self._in_fork("watch", str(self._script), flags, scratch, logs, ambient, on_device, ranks=ranks)

    def _in_fork(self, name: str, *arguments: Any, ranks: int = 1) -> list[Any]:
        limit = self._setting.limit
        return self._setting.server.run(_call, name, *arguments, folder=self._checkout, ranks=ranks, limit=limit)


def _go_back(finished: Path, output: Path) -> None:
    """Lay out the folder of a run that was stopped after its first epoch. The same command then resumes it."""
    if not (finished / "checkpoint-0.pth").exists():
        raise Failure("Unmeasurable", "the script saved no checkpoint-0.pth in --output_dir")
    shutil.copytree(finished, output, ignore=shutil.ignore_patterns("checkpoint*.pth"), dirs_exist_ok=True)
    shutil.copy(finished / "checkpoint-0.pth", output / "checkpoint.pth")


def _outcome(seen: Observed, cell: dict[str, Any]) -> Outcome | Stop:
    # Like a crash, a run that trains nothing or that should have been refused leaves no weights worth keeping.
    if not seen.ranks[0].updates or (seen.run.may_refuse and cell["faults"]):
        return Stop(cell["text"], is_crash=True)

    def fed() -> Fed | str:
        rows = []
        for log in seen.ranks:
            rows += rows_of(seen, log)
        return Fed([name or "an unknown picture" for name in rows], [])

    explains = {check.field: check.explains for check in CHECKS}
    faults = {field: Fault(text, explains[field]) for field, text in cell["faults"].items()}
    return Outcome([log.summary for log in seen.ranks], seen.ranks[0].saved, fed, faults, cell["gaps"])
