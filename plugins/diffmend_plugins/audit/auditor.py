"""Runs a script through its scenarios, and has the checks judge each run.

This process never loads torch. A fork server does that once, and each run is a fork of it that calls a function of
`forked.py`. So every run starts clean, and takes a second or two.
"""

from __future__ import annotations

import shutil
import tempfile
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, NamedTuple, Sequence

from diffmend_plugins.audit.cells import NOT_MEASURED, judged, judged_job, refused, unjudged
from diffmend_plugins.audit.checks import ObservedJob, ObservedSteps
from diffmend_plugins.audit.discovery import family_of, stand_ins_of
from diffmend_plugins.audit.failures import failed, reason_for
from diffmend_plugins.audit.own_run import OwnRun
from diffmend_plugins.audit.runs import Runs, is_refusal
from diffmend_plugins.audit.scenarios import EPOCH_FLAGS, EPOCHS, Scenario, words_of
from diffmend_plugins.audit.single_flags import cell_of_flags
from diffmend_plugins.harness.forkserver import Failure, ForkServer
from diffmend_plugins.tracer.data import TracerData
from diffmend_plugins.tracer.run_log import OWN_OUTPUT, Run

LIMIT = 120  # seconds for one run, which takes one or two
# A sampler that drops another leftover in each epoch is sound. It misses one image of five this often in 1 of 2 million.
PATIENT_EPOCHS = 10
_FORKED = f"{__package__}.forked"
_OPTIONAL = ["datasets", "peft", "torchvision", "tensorboardX", "bitsandbytes", "diffusers.training_utils"]
_OPTIONAL += ["deepspeed", "prodigyopt", "webdataset", "timm"]


class Unfit(Exception):
    """The script cannot be measured at all."""


class Subject(NamedTuple):
    """A script that starts, with its tiny model."""

    script: Path
    options: Mapping[str, object]  # its flags, with their defaults
    module: str  # of its family
    model: Path
    model_flags: Mapping[str, object]


class Examined(NamedTuple):
    cell: dict[str, Any]
    seen: ObservedSteps | ObservedJob | None = None  # None where a run failed


def _call(name: str, *arguments: Any) -> Any:
    return getattr(import_module(_FORKED), name)(*arguments)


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
        own["TORCHINDUCTOR_CACHE_DIR"] = str(scratch / "tmp")  # which DeepSpeed makes
        self.server = ForkServer(
            [_FORKED], import_path, optional=[*modules, *_OPTIONAL], environment=own, on_device=on_device
        )
        self._models: dict[str, tuple[Path, Mapping[str, object]]] = {}

    def close(self) -> None:
        self.server.close()

    @cached_property
    def versions(self) -> dict[str, str]:
        """The versions of the libraries that the scripts run with."""
        return dict(self._in_fork("versions")[0])

    def subject(self, script: Path, origin: str = "") -> Subject:
        """`origin` is the upstream script that it is a copy of, if it goes by another name."""
        module = family_of(origin or script.name)
        try:
            (options,) = self._in_fork("options_of", str(script), self.scratch, module)
            if module not in self._models:
                folder = self.model_folder(origin or script.name)
                self._models[module] = (folder, self._in_fork("save_model", module, folder)[0])
        except Failure as failure:
            reason = reason_for(failure, script, self.versions)
            raise Unfit(reason if failure.kind == "Unmeasurable" else f"it does not start: {reason}") from None
        return Subject(script, options, module, *self._models[module])

    def model_folder(self, origin: str) -> Path:
        return self.scratch / family_of(origin)

    def own_run(self, subject: Subject, origin: str, command: Mapping[str, Any]) -> OwnRun:
        fixed = {flag: value for flag, value in subject.model_flags.items() if flag in subject.options}
        fixed.update(
            {"--output_dir": self.scratch, **{flag: EPOCHS for flag in EPOCH_FLAGS if flag in subject.options}}
        )
        run = OwnRun(command, subject.options, stand_ins_of(origin), fixed)
        try:
            run.swapped()
        except (ValueError, ZeroDivisionError) as error:
            raise Unfit(f"a size among the flags is no whole number above 0 ({error})") from None
        except NotImplementedError as error:
            raise Unfit(str(error)) from None
        return run

    def cells(self, subject: Subject, scenarios: Iterable[Scenario]) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield the cell of each scenario that the script has the flags for."""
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
        if scenario.each_flag:
            return Examined(self._cell_of_flags(subject, scenario))
        try:
            if scenario.is_job:
                with closing(Runs(self.scratch)) as own:
                    watched = self.watched(subject, scenario, runs or own)
                return Examined(judged_job(watched), watched)
            seen = self._observe(subject, scenario, EPOCHS)
            patient = seen._replace(longer=lambda: self._observe(subject, scenario, PATIENT_EPOCHS))
            return Examined(judged(patient), seen)
        except Failure as failure:
            if scenario.run and is_refusal(scenario.run, failure):
                return Examined(refused(failure.message))
            return Examined(failed(failure, subject.script, self.versions, isinstance(scenario.task, OwnRun)))

    def _cell_of_flags(self, subject: Subject, scenario: Scenario) -> dict[str, Any]:
        with closing(Runs(self.scratch)) as runs:
            return cell_of_flags(
                scenario, subject.script, subject.options, lambda each: self.examine(subject, each, runs).cell
            )

    def weights(self, subject: Subject, scenario: Scenario) -> dict[str, str]:
        """Train without the probe, and return a digest of each tensor that the script saves."""
        with self.prepared(subject, scenario) as (_, flags, output):
            arguments = (str(subject.script), flags, self.scratch, subject.module)
            self._in_fork("train_unobserved", *arguments, ranks=scenario.ranks)
            digests: dict[str, str] = self._in_fork("digests_in", output)[0]
            return digests

    @contextmanager
    def prepared(
        self, subject: Subject, scenario: Scenario, epochs: int = EPOCHS
    ) -> Iterator[tuple[TracerData, list[object], Path]]:
        """Yield the data, the script's flags, and its output folder."""
        data = self._data(subject, scenario)
        output = Path(tempfile.mkdtemp(dir=self.scratch), "output")  # some scripts name their files after it
        flags = words_of(subject.model_flags, subject.options)
        flags += [*scenario.flags(data, subject.options), "--output_dir", output]
        flags += words_of(dict.fromkeys(EPOCH_FLAGS, epochs), subject.options)
        try:
            yield data, flags, output
        finally:
            shutil.rmtree(output.parent, ignore_errors=True)

    def watched(self, subject: Subject, scenario: Scenario, runs: Runs) -> ObservedJob:
        data = self._data(subject, scenario)
        assert scenario.run
        ranks, reference = self._play("watch", subject, scenario, data, runs)
        if scenario.run.base == OWN_OUTPUT:  # the first run is no reference, but this one inherits its start
            changed = [*reference[0].changed_at_start, *ranks[0].changed_at_start]
            ranks, reference = [replace(ranks[0], changed_at_start=changed), *ranks[1:]], []
        return ObservedJob(scenario.run, data, ranks, reference)

    def traced(self, subject: Subject, scenario: Scenario) -> ObservedSteps:
        """Return the rows of a whole job, from another run of it under the probe."""
        # The probe reads flat images alone, and what it leaves in a cache must not reach a watched run.
        data = self._data(subject, scenario)
        data = replace(data, folder=data.folder / "traced", striped_height=0, class_height=0, formats=False)
        if not data.folder.exists():
            data.write()
        with closing(Runs(self.scratch)) as runs:
            return ObservedSteps(data, self._play("trace", subject, scenario, data, runs)[0])

    def _play(
        self, function: str, subject: Subject, scenario: Scenario, data: TracerData, runs: Runs
    ) -> tuple[list[Any], list[Any]]:
        model, wide = subject.model, subject.model.with_name(f"{subject.model.name}-wide")
        if scenario.saves_encoders and (wide.exists() or self._in_fork("save_wide_model", subject.module, wide)[0]):
            model = wide

        def start(flags: Sequence[object], run: Run, output: Path, base: Path) -> list[Any]:
            own = {flag: base if value == subject.model else value for flag, value in subject.model_flags.items()}
            flags = [*words_of(own, subject.options), *flags]
            arguments = [str(subject.script), flags, self.scratch, subject.module, base, data, run, self._logs()]
            if function == "watch":
                arguments.append(output)
            return self._in_fork(function, *arguments, ranks=scenario.ranks, engine=run.engine)

        def variant(kind: str) -> Path:
            folder = model.with_name(f"{model.name}-{kind}") if kind else model
            if not folder.exists():
                self._in_fork("vary_model", subject.module, model, folder, kind)
            return folder

        return runs.play(scenario, data, subject.options, start, variant)

    def _data(self, subject: Subject, scenario: Scenario) -> TracerData:
        folder = self.scratch / f"data{hash(scenario.data(Path(), subject.options)):x}"
        data = scenario.data(folder, subject.options)
        if not folder.exists():  # shared, so that all runs list the images in one order
            data.write()
        return data

    def _observe(self, subject: Subject, scenario: Scenario, epochs: int) -> ObservedSteps:
        with self.prepared(subject, scenario, epochs) as (data, flags, _):
            arguments = (str(subject.script), flags, self.scratch, subject.module, subject.model, data, Run())
            return ObservedSteps(data, self._in_fork("trace", *arguments, self._logs(), ranks=scenario.ranks))

    def _logs(self) -> Path:
        """Return a folder through which the checks of `watch` compare the ranks of one run."""
        return Path(tempfile.mkdtemp(dir=self.scratch / "tmp"))

    def _in_fork(self, name: str, *arguments: Any, ranks: int = 1, engine: str = "") -> list[Any]:
        """DeepSpeed and FSDP 2 choose the CPU as their device themselves, so they get no pretend GPU."""
        launched = ranks if ranks > 1 or engine else 0
        return self.server.run(
            _call,
            name,
            *arguments,
            folder=self.scratch,
            ranks=launched,
            limit=self.limit,
            on_device=False if engine else None,
        )
