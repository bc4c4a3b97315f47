"""Runs scripts through their scenarios. It loads no torch itself: a fork server does."""

from __future__ import annotations

import shutil
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from diffmend_plugins.audit.cells import NOT_MEASURED, judged, judged_job, unjudged
from diffmend_plugins.audit.checks import Observed, Watched
from diffmend_plugins.audit.discovery import family_of, stand_ins_of
from diffmend_plugins.audit.failures import failed, reason_for
from diffmend_plugins.audit.own_run import OwnRun
from diffmend_plugins.audit.tasks import JobScenario, Scenario
from diffmend_plugins.audit.whole_jobs import Runs
from diffmend_plugins.harness.forkserver import Failure, ForkServer
from diffmend_plugins.tracer.course import Run
from diffmend_plugins.tracer.data import TracerData

LIMIT = 120  # seconds for one run, which takes one or two
EPOCHS = 2
# A sampler that drops another leftover in each epoch is sound. It misses one image of five this often in 1 of 2 million.
PATIENT_EPOCHS = 10
_JOBS = f"{__package__}.jobs"
_OPTIONAL = ["datasets", "peft", "torchvision", "tensorboardX", "bitsandbytes", "diffusers.training_utils"]


class Unfit(Exception):
    """The script cannot be measured at all."""


class Subject(NamedTuple):
    script: Path
    options: Mapping[str, object]  # its flags, with their defaults
    module: str
    model: Path
    model_flags: Mapping[str, object]


class Examined(NamedTuple):
    cell: dict[str, Any]
    seen: Observed | Watched | None = None  # None where a run failed


def _call(name: str, *arguments: Any) -> Any:
    return getattr(import_module(_JOBS), name)(*arguments)


class Auditor:
    def __init__(
        self,
        origins: Iterable[str],
        import_path: Sequence[Path],
        scratch: Path,
        limit: float = LIMIT,
        on_device: bool = False,
    ) -> None:
        """`origins` only tell which libraries to load ahead. With `on_device` scripts train on a pretend GPU."""
        self.scratch, self.limit = scratch, limit
        modules = sorted(set(map(family_of, origins)))
        (scratch / "tmp").mkdir(parents=True)
        own = {"TMPDIR": str(scratch / "tmp"), "HF_HOME": str(scratch / "hub")}
        self.server = ForkServer(
            [_JOBS], import_path, optional=[*modules, *_OPTIONAL], environment=own, on_device=on_device
        )
        self._models: dict[str, tuple[Path, Mapping[str, object]]] = {}

    def close(self) -> None:
        self.server.close()

    @cached_property
    def versions(self) -> dict[str, str]:
        """Of the libraries that the scripts run with."""
        return dict(self._job("versions")[0])

    def subject(self, script: Path, origin: str = "") -> Subject:
        """`origin` is the upstream script that it is a copy of, if it goes by another name."""
        module = family_of(origin or script.name)
        try:
            (options,) = self._job("options_of", str(script), self.scratch, module)
            if module not in self._models:
                folder = self.model_folder(origin or script.name)
                self._models[module] = (folder, self._job("save_model", module, folder)[0])
        except Failure as failure:
            reason = reason_for(failure, script, self.versions)
            raise Unfit("it does not start: " * (failure.kind != "Unmeasurable") + reason) from None
        return Subject(script, options, module, *self._models[module])

    def model_folder(self, origin: str) -> Path:
        return self.scratch / family_of(origin)

    def own_run(self, subject: Subject, origin: str, command: Mapping[str, Any]) -> OwnRun:
        fixed = {flag: value for flag, value in subject.model_flags.items() if flag in subject.options}
        fixed.update({"--output_dir": self.scratch, "--num_train_epochs": EPOCHS})
        run = OwnRun(command, subject.options, stand_ins_of(origin), fixed)
        try:
            run.swapped()
        except (ValueError, ZeroDivisionError) as error:
            raise Unfit(f"a size among the flags is no whole number above 0 ({error})") from None
        return run

    def cells(self, subject: Subject, scenarios: Iterable[Scenario]) -> Iterator[tuple[str, dict[str, Any]]]:
        """For each scenario that the script has the flags for."""
        fitting = [each for each in scenarios if each.fits(subject.options)]
        for examined, scenario in zip(self.examine_each(subject, fitting), fitting):
            yield scenario.name, examined.cell

    def cell(self, subject: Subject, scenario: Scenario) -> dict[str, Any]:
        return self.examine(subject, scenario).cell

    def examine_each(self, subject: Subject, scenarios: Iterable[Scenario]) -> Iterator[Examined]:
        """A script that hangs is not waited for again."""
        skipped = None
        with closing(Runs(self.scratch)) as runs:
            for scenario in scenarios:
                examined = skipped or self.examine(subject, scenario, runs)
                if examined.cell["text"].startswith("not measured: Timeout"):
                    text = f"not measured: {scenario.name} hung; --limit allows more time"
                    skipped = Examined(unjudged(NOT_MEASURED, text))
                yield examined

    def examine(self, subject: Subject, scenario: Scenario, runs: Runs | None = None) -> Examined:
        """`runs` are those that this script has made for other scenarios."""
        try:
            if isinstance(scenario, JobScenario):
                with closing(Runs(self.scratch)) as own:
                    watched = self.watched(subject, scenario, runs or own)
                return Examined(judged_job(watched), watched)
            seen = self._observe(subject, scenario, EPOCHS)
            patient = seen._replace(longer=lambda: self._observe(subject, scenario, PATIENT_EPOCHS))
            return Examined(judged(patient), seen)
        except Failure as failure:
            return Examined(failed(failure, subject.script, self.versions, isinstance(scenario, OwnRun)))

    def weights(self, subject: Subject, scenario: Scenario) -> dict[str, str]:
        """Trains without the probe, and returns a digest of each tensor that the script saves."""
        with self.prepared(subject, scenario) as (_, flags, output):
            self._job("train", str(subject.script), flags, self.scratch, ranks=scenario.ranks)
            digests: dict[str, str] = self._job("digests_in", output)[0]
            return digests

    @contextmanager
    def prepared(
        self, subject: Subject, scenario: Scenario, epochs: int = EPOCHS
    ) -> Iterator[tuple[TracerData, list[object], Path]]:
        """The data, the script's flags, and its output folder."""
        data = self._data(subject, scenario)
        output = Path(tempfile.mkdtemp(dir=self.scratch), "output")  # some scripts name their files after it
        flags = [word for pair in subject.model_flags.items() if pair[0] in subject.options for word in pair]
        flags += [*scenario.flags(data, subject.options), "--output_dir", output, "--num_train_epochs", epochs]
        try:
            yield data, flags, output
        finally:
            shutil.rmtree(output.parent, ignore_errors=True)

    def watched(self, subject: Subject, scenario: JobScenario, runs: Runs) -> Watched:
        data = self._data(subject, scenario)
        ranks, reference = self._play("watch", subject, scenario, data, runs)
        return Watched(scenario.run, data, ranks, reference)

    def traced(self, subject: Subject, scenario: JobScenario) -> Observed:
        """The rows of a whole job, from another run of it under the probe."""
        # The probe reads flat images alone, and what it leaves in a cache must not reach a watched run.
        data = self._data(subject, scenario)
        data = replace(data, folder=data.folder / "traced", striped_height=0, class_height=0)
        if not data.folder.exists():
            data.write()
        with closing(Runs(self.scratch)) as runs:
            return Observed(data, self._play("trace", subject, scenario, data, runs)[0])

    def _play(
        self, job: str, subject: Subject, scenario: JobScenario, data: TracerData, runs: Runs
    ) -> tuple[list[Any], list[Any]]:
        model, wide = subject.model, subject.model.with_name(f"{subject.model.name}-wide")
        if scenario.saves_encoders and (wide.exists() or self._job("save_wide_model", subject.module, wide)[0]):
            model = wide

        def start(flags: Sequence[object], run: Run, output: Path, base: Path) -> list[Any]:
            own = {**subject.model_flags, "--pretrained_model_name_or_path": base}
            fixed = [word for pair in own.items() if pair[0] in subject.options for word in pair]
            arguments = (str(subject.script), [*fixed, *flags], self.scratch, subject.module, base, data, run)
            return self._job(job, *arguments, *([output] if job == "watch" else []), ranks=scenario.ranks)

        def variant(kind: str) -> Path:
            folder = model.with_name(f"{model.name}-{kind}") if kind else model
            if not folder.exists():
                self._job("vary_model", model, folder, kind)
            return folder

        return runs.play(scenario, data, subject.options, start, variant)

    def _data(self, subject: Subject, scenario: Scenario) -> TracerData:
        folder = self.scratch / f"data{hash(scenario.data(Path(), subject.options)):x}"
        data = scenario.data(folder, subject.options)
        if not folder.exists():  # shared, so that all runs list the images in one order
            data.write()
        return data

    def _observe(self, subject: Subject, scenario: Scenario, epochs: int) -> Observed:
        with self.prepared(subject, scenario, epochs) as (data, flags, _):
            arguments = (str(subject.script), flags, self.scratch, subject.module, subject.model, data, Run())
            return Observed(data, self._job("trace", *arguments, ranks=scenario.ranks))

    def _job(self, name: str, *arguments: Any, ranks: int = 1) -> list[Any]:
        return self.server.run(
            _call, name, *arguments, folder=self.scratch, ranks=ranks if ranks > 1 else 0, limit=self.limit
        )
