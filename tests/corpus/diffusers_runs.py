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
    flags: str  # in which {images}, {model} and {made} are those folders
    without: str  # flags of the scenario that are left out, with their values
    data: dict  # fields of the `TracerData` that are set otherwise
    make: object  # a function that fills {made}, given that folder, the model's and the images'
    fields: dict  # of the scenario, that are set otherwise


def run(scenario, flags="", without="", data=None, make=None, **fields):
    return Run(scenario, flags, without, data or {}, make, fields)


class _Steps:
    """A scenario as a `Run` changes it."""

    def __init__(self, base, spec, auditor, origin):
        self.base, self.spec, self.auditor, self.origin = base, spec, auditor, origin
        self.name, self.about, self.ranks = base.name, base.about, base.ranks

    def fits(self, options):
        return self.base.fits(options)

    def data(self, folder, options):
        return replace(self.base.data(folder, options), **self.spec.data)

    def flags(self, data, options):
        return self.finished(self.base.flags(data, options), data)

    def finished(self, words, data):
        folders = {"images": data.instance_folder, "model": self.auditor.model_folder(self.origin)}
        if self.spec.make:
            made = folders["made"] = data.folder / self.spec.make.__name__
            if not made.exists():
                made.mkdir()
                self.auditor.server.run(self.spec.make, made, folders["model"], folders["images"], folder=made)
        words = [str(word).format(**folders) for word in words]
        for flag in self.spec.without.split():
            while flag in words:
                del words[words.index(flag) : words.index(flag) + 2]
        return words


class _Job(_Steps):
    def __init__(self, base, *rest):
        super().__init__(base, *rest)
        self.run, self.reference, self.saves_encoders = base.run, base.reference, base.saves_encoders

    def flags_of(self, run, data, options):
        return self.finished(self.base.flags_of(run, data, options), data)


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

    def outcome(self, folder, case):
        (outcome,) = self.outcomes(folder / COPY, case.script, [case.run])
        return outcome

    def outcomes(self, script, origin, specs):
        """Each is made when it is asked for, and they share the runs that they have in common."""
        scenarios = [self._scenario(spec, origin) for spec in specs]
        return (outcome for _, outcome in sides_of(self.auditor, script, origin, scenarios))

    def command(self, folder, case):
        """As its owner would type it."""
        scenario = self._scenario(case.run, case.script)
        job = getattr(scenario, "run", None)
        with self.auditor.prepared(self.auditor.subject(folder / COPY, case.script), scenario) as (_, flags, _):
            if job:
                del flags[-2:]  # a job has its own number of epochs
            if job and job.resumes_at:
                flags += ["--resume_from_checkpoint", "elsewhere/checkpoint-2" if job.by_path else "latest"]
        precision = job.launcher_precision if job and job.launcher_precision else "no"
        launcher = ["accelerate", "launch", "--num_processes", scenario.ranks, "--mixed_precision", precision]
        return [*launcher, COPY, *flags]

    def _scenario(self, spec, origin):
        base, switches = scenarios_of(origin)[spec.scenario]._replace(**spec.fields), tuple(shlex.split(spec.flags))
        if not isinstance(base, JobScenario):
            return _Steps(base._replace(switches=base.switches + switches), spec, self.auditor, origin)
        runs = {name: getattr(base, name) for name in ("run", "reference") if getattr(base, name)}
        runs = {name: each._replace(switches=each.switches + switches) for name, each in runs.items()}
        return _Job(base._replace(**runs), spec, self.auditor, origin)
