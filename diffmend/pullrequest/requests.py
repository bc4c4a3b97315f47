"""Divides a plan into pull requests.

Maintainers ask for one problem a request. A problem is one patch, or several that share a `Problem:` line. A request
also holds the fixes without which its own are wrong. Those that it only uncovers stay in requests of their own.
"""

from __future__ import annotations

from typing import NamedTuple, Sequence

from diffmend.errors import Conflict
from diffmend.patchfile import Patch, Target
from diffmend.planning import Plan, Selection, Unit, reach
from diffmend.pullrequest.library import library_files, with_library


class Request(NamedTuple):
    name: str  # of its problem, or empty for one that holds the whole plan
    plan: Plan
    own: list[Patch]  # the fixes that it is about; its other commits are what those require
    uncovered: Sequence[Patch] = ()  # the fixes of faults that lie behind its own, which it does not hold

    @property
    def is_single(self) -> bool:
        """Whether it is about one problem."""
        return len({patch.problem for patch in self.own}) == 1

    @property
    def main(self) -> Patch:
        return next((patch for patch in self.own if patch.name == patch.problem), self.own[-1])

    @property
    def title(self) -> str:
        if self.is_single:
            return self.main.title or self.main.subject
        topics = dict.fromkeys(patch.topic for patch in self.own)
        return f"Fix {len(self.own)} faults in {', '.join(topics)}"

    @property
    def required(self) -> list[Patch]:
        return [patch for patch in _in_order(self.plan) if patch not in self.own]

    @property
    def own_units(self) -> list[Unit]:
        return [unit for unit in self.plan.going_in if unit.patch in self.own]

    @property
    def paths(self) -> list[str]:
        """The files that have the fault."""
        paths = set()
        for unit in self.own_units:
            for path in unit.paths:
                if unit.patch.files[path].edits and path not in library_files(unit.patch):
                    paths.add(path)
        return sorted(paths)

    @property
    def worst(self) -> Patch:
        return min(self.own, key=lambda patch: (patch.urgency, patch.rarity))

    @property
    def reports(self) -> list[str]:
        reports: list[str] = []
        for patch in self.own:
            reports += patch.reports
        return list(dict.fromkeys(reports))


def as_one(plan: Plan) -> list[Request]:
    return [Request("", plan, _in_order(plan))] if plan.writes else []


def by_problem(plan: Plan) -> list[Request]:
    problems = dict.fromkeys(patch.problem for patch in _in_order(plan))
    return [_request_for(problem, plan) for problem in problems]


def _request_for(problem: str, plan: Plan) -> Request:
    going_in: dict[str, list[str]] = {}
    for unit in plan.going_in:
        going_in.setdefault(unit.patch.name, []).extend(unit.paths)
    own = {name: paths for name, paths in going_in.items() if plan.target.patches[name].problem == problem}
    target = _without_uncovered(plan.target)
    patches: dict[str, Patch] = {}
    for name, paths in Selection(only=list(own)).to_apply(target.narrowed(own)).items():
        patch = target.patches[name].within(paths)
        if patch.departs and patch.problem != problem:
            continue  # a change of what upstream meant is for the maintainers to weigh in a request of its own
        if set(paths).intersection(going_in.get(name, ())):
            patch = with_library(patch, plan, beside=list(patches.values()))
        patches[name] = patch
    alone = Plan(plan.target._replace(patches=patches), plan.tree, Selection(only=list(patches)))
    if alone.conflicts:
        raise Conflict(f"{problem} cannot be a pull request of its own: {alone.conflicts[0].detail}")
    uncovered = {}
    for unit in plan.going_in:
        if unit.patch.name in own:
            for other in plan.required_by(unit):
                if other.goes_in and other.patch.name not in patches:
                    uncovered[other.patch.name] = other.patch
    own_patches = [patch for patch in _in_order(alone) if patch.problem == problem]
    return Request(problem, alone, own_patches, list(uncovered.values()))


def _without_uncovered(target: Target) -> Target:
    patches = {}
    for name, patch in target.patches.items():
        requires = tuple(line for line in patch.requires if line not in patch.uncovers)
        patches[name] = patch._replace(requires=requires)
    return target._replace(patches=patches)


def _in_order(plan: Plan) -> list[Patch]:
    """Return the patches that go in, topic by topic. Within a topic, each comes after those that it requires."""
    requires: dict[str, set[str]] = {}
    for unit in plan.units:
        requires.setdefault(unit.patch.name, set()).update(other.patch.name for other in plan.required_by(unit))
    patches = {unit.patch.name: unit.patch for unit in plan.going_in}
    # A patch reaches more patches than any of those that it requires, so that number gives an order.
    return sorted(patches.values(), key=lambda patch: (patch.topic, len(reach([patch.name], requires)), patch.name))
