"""Runs a script of diffusers for a comparison, in one of `audit`'s scenarios with further flags."""

import shlex
import shutil
from dataclasses import replace
from typing import NamedTuple

from diffmend_plugins.audit.auditor import Auditor
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.sides import sides_of
from diffmend_plugins.audit.tasks import JobScenario
from tests.upstream.diffusers_examples.releases import import_path

COPY = "train.py"


class Run(NamedTuple):
    scenario: str
    flags: str  # in which {images} and {model} are those folders
    without: str  # flags of the scenario that are left out, with their values
    data: dict  # fields of the `TracerData` that are set otherwise
    fields: dict  # and of the scenario


def run(scenario, flags="", without="", data=None, **fields):
    return Run(scenario, flags, without, data or {}, fields)


class _Steps:
    def __init__(self, base, spec, model):
        self.base, self.spec, self.model = base, spec, model
        self.name, self.about, self.ranks = base.name, base.about, base.ranks

    def fits(self, options):
        return self.base.fits(options)

    def data(self, folder, options):
        return replace(self.base.data(folder, options), **self.spec.data)

    def flags(self, data, options):
        return self.finished(self.base.flags(data, options), data)

    def finished(self, words, data):
        words = [str(word).replace("{images}", str(data.instance_folder)) for word in words]
        words = [word.replace("{model}", str(self.model)) for word in words]
        for flag in self.spec.without.split():
            while flag in words:
                del words[words.index(flag) : words.index(flag) + 2]
        return words


class _Job(_Steps):
    def __init__(self, base, spec, model):
        super().__init__(base, spec, model)
        self.run, self.reference, self.saves_encoders = base.run, base.reference, base.saves_encoders

    def flags_of(self, run, data, options):
        return self.finished(self.base.flags_of(run, data, options), data)


def scenario_of(spec, origin, model):
    base, switches = scenarios_of(origin)[spec.scenario]._replace(**spec.fields), tuple(shlex.split(spec.flags))
    if not isinstance(base, JobScenario):
        return _Steps(base._replace(switches=base.switches + switches), spec, model)
    runs = {name: getattr(base, name) for name in ("run", "reference") if getattr(base, name)}
    runs = {name: each._replace(switches=each.switches + switches) for name, each in runs.items()}
    return _Job(base._replace(**runs), spec, model)


class Runner:
    """With one release's own diffusers, on the pretend GPU."""

    def __init__(self, stock, scratch):
        self.stock = stock
        scripts = map(str, stock.glob("examples/*/t*.py"))
        self.auditor = Auditor(scripts, import_path(stock), scratch, limit=300, on_device=True)

    def close(self):
        self.auditor.close()

    def lay_out(self, case, folder):
        """Under another name and on its own, as people keep it."""
        return {case.script: shutil.copyfile(self.stock / case.script, folder / COPY)}

    def _scenario(self, case):
        return scenario_of(case.run, case.script, self.auditor.model_folder(case.script))

    def outcome(self, folder, case):
        ((_, outcome),) = sides_of(self.auditor, folder / COPY, case.script, [self._scenario(case)])
        return outcome

    def command(self, folder, case):
        """As its owner would type it."""
        scenario = self._scenario(case)
        job = getattr(scenario, "run", None)
        with self.auditor.prepared(self.auditor.subject(folder / COPY, case.script), scenario) as (_, flags, _):
            if job:
                del flags[-2:]  # a job has its own number of epochs
            if job and job.resumes_at:
                flags += ["--resume_from_checkpoint", "latest"]
        precision = job.launcher_precision if job and job.launcher_precision else "no"
        launcher = ["accelerate", "launch", "--num_processes", scenario.ranks, "--mixed_precision", precision]
        return [*launcher, COPY, *flags]
