"""Runs a script of diffusers for a comparison, in one of `audit`'s scenarios with further flags."""

import re
import shlex
import shutil
from dataclasses import replace
from typing import NamedTuple

from diffmend_plugins.audit.auditor import Auditor
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.sides import sides_of
from diffmend_plugins.tracer.run_log import DEEPSPEED
from tests.upstream.diffusers_examples.releases import import_path, other_libraries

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


class _ChangedTask:
    """A scenario's task, with the data and flags that a `Run` asks for."""

    def __init__(self, task, spec, auditor, origin):
        self.task, self.spec, self.auditor, self.origin = task, spec, auditor, origin
        self.tells_encoders_by_width = getattr(task, "tells_encoders_by_width", False)

    def fits(self, scenario, options):
        return self.task.fits(scenario, options)

    def data(self, scenario, folder, options):
        return replace(self.task.data(scenario, folder, options), **self.spec.data)

    def flags(self, scenario, run, data, options):
        words = self.task.flags(scenario, run, data, options)
        folders = {"images": data.instance_folder, "model": self.auditor.model_folder(self.origin)}
        if self.spec.make:
            made = folders["made"] = data.folder / self.spec.make.__name__
            if not made.exists():
                made.mkdir()
                self.auditor.server.run(self.spec.make, made, folders["model"], folders["images"], folder=made)
        words = [re.sub(r"\{([a-z]+)\}", lambda name: str(folders[name[1]]), str(word)) for word in words]
        for flag in self.spec.without.split():
            while flag in words:
                del words[words.index(flag) : words.index(flag) + 2]
        return words


class Runner:
    """With one release's own diffusers, on the pretend GPU."""

    def __init__(self, stock, scratch):
        self.stock = stock
        scripts = map(str, stock.glob("examples/[!r]*/**/t*.py"))
        path = import_path(stock)
        if len(path) == 1:  # the libraries of an old release do not go with today's DeepSpeed
            path += other_libraries("deepspeed")
        self.auditor = Auditor(scripts, path, scratch, limit=300, on_device=True)

    def close(self):
        self.auditor.close()

    def lay_out(self, case, folder):
        """Under another name and on its own, as people keep it."""
        self.add_helpers(case, folder)
        return {case.script: shutil.copyfile(self.stock / case.script, folder / COPY)}

    def add_helpers(self, case, folder):
        for helper in (self.stock / case.script).parent.glob("discriminator.py"):  # which VQGAN imports
            shutil.copy(helper, folder)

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
        job = scenario.run
        with self.auditor.prepared(self.auditor.subject(folder / COPY, case.script), scenario) as (_, flags, _):
            if job:
                del flags[-2:]  # a job has its own number of epochs
            if job and job.resumes_at:
                flags += ["--resume_from_checkpoint", "elsewhere/checkpoint-2" if job.by_path else "latest"]
        precision = job.launcher_precision if job and job.launcher_precision else "no"
        launcher = ["accelerate", "launch", "--num_processes", scenario.ranks, "--mixed_precision", precision]
        if job and job.engine == DEEPSPEED:
            launcher.append("--use_deepspeed")
        return [*launcher, COPY, *flags]

    def _scenario(self, spec, origin):
        scenario = scenarios_of(origin)[spec.scenario]._replace(**spec.fields)
        scenario = scenario._replace(task=_ChangedTask(scenario.task, spec, self.auditor, origin))
        switches = tuple(shlex.split(spec.flags))
        if not scenario.is_job:
            return scenario._replace(switches=scenario.switches + switches)
        for name in ("run", "reference"):
            run = getattr(scenario, name)
            if run:
                scenario = scenario._replace(**{name: run._replace(switches=run.switches + switches)})
        return scenario
