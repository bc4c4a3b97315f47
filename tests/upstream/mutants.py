"""A pytest plugin that runs each proof without one hunk of its patch. `ci/mutants` fails for a hunk that none misses."""

import copy
from functools import lru_cache

import pytest

from diffmend.planning import Plan, Selection
from diffmend.workspace import Tree
from tests.upstream import proofs

MISSED, TRIED = set(), set()


def hunks_of(patch):
    """By a name, the first variant of each hunk."""
    firsts = (variants[0] for part in patch.files.values() for variants in part.hunks)
    return {f"{patch.name}:{shape.lines[0].number}": shape for shape in firsts}


def sides_of(definition):
    patches = proofs.patches_naming(definition)
    return [name for patch in patches for name in hunks_of(patch.within(proofs.scripts_of(definition, patch)))]


def pytest_configure(config):
    config.option.whole_matrix = True
    config.stash[proofs.SIDES], config.stash[proofs.TREE] = sides_of, tree_without


def pytest_collection_modifyitems(items):
    """A test that no patch names has no hunk to leave out, and gets pytest's placeholder for its `side`."""
    items[:] = [
        item for item in items if "side" in item.fixturenames and isinstance(item.callspec.params["side"], str)
    ]


@lru_cache(maxsize=16)
def plan_without(trees, side):
    patch = trees.target.patches[side.partition(":")[0]]
    shape, files = hunks_of(patch)[side], {path: copy.copy(part) for path, part in patch.files.items()}
    for part in files.values():
        part.hunks = [variants for variants in part.hunks if variants[0] is not shape]
    target = trees.target._replace(patches={**trees.target.patches, patch.name: patch._replace(files=files)})
    names = [outcome.patch.name for outcome in trees.plan.outcomes]
    return Plan(target, Tree(trees.stock), Selection(only=names))


def tree_without(trees, side, script):
    patch = trees.target.patches[side.partition(":")[0]]
    paths = [path for path, part in patch.files.items() if any(hunks_of(patch)[side] in each for each in part.hunks)]
    pending = [path for unit in trees.plan.units if unit.patch is patch and unit.goes_in for path in unit.paths]
    if side in MISSED or not set(paths).intersection(pending, [script] if script else paths):
        pytest.skip("nothing to learn")
    plan = plan_without(trees, side)
    if plan.conflicts:  # the rest of the patch uses what the hunk defines
        MISSED.add(side)
    changed = {write.name for write in set(plan.writes) ^ set(trees.plan.writes)}
    if plan.conflicts or not changed or script not in (None, *changed):
        pytest.skip("nothing to run")
    return trees.derive(side, lambda: plan)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_pyfunc_call(pyfuncitem):
    side = pyfuncitem.funcargs["side"]
    TRIED.add(side)
    try:
        return (yield)
    except Exception:
        MISSED.add(side)
        return True


def pytest_sessionfinish(session):
    hunks = {item.callspec.params["side"] for item in session.items}
    lines = [f"no proof misses the hunk at {side}" for side in sorted(TRIED - MISSED)]
    lines += [f"the hunk at {side} edits no pin" for side in sorted(hunks - TRIED - MISSED)]
    print("", *lines, f"Proofs miss {len(MISSED)} of {len(hunks)} hunks when they are taken out.", sep="\n")
    if TRIED - MISSED:
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
