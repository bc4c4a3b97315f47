"""The pytest plugin behind every proof.

A proof takes the fixture `tree` and asserts the right behaviour. It runs twice. On the patched tree it must pass. On
the stock tree it must fail just as its `fails_on_stock` mark says, unless no patch that names it is needed there.
`verify` runs the same tests on a tree of its own, through `worker`.

`ci/test` has the time for each patch's first proof. With --whole-matrix all proofs run, and the first one a third time,
with every patch in but its own, where it must fail as reported too.
"""

import inspect
import os
import re
from functools import lru_cache
from pathlib import Path

import pytest

from diffmend.matching import PENDING
from diffmend.patchfile import Catalog
from diffmend.upstream import copy_out
from diffmend.verify.proving import proofs_of
from diffmend_plugins.harness.forkserver import Failure, ask_for_gpu, is_gpu_real
from tests.upstream import matrix, sources
from tests.upstream.unprovable import UNPROVABLE

ORDER = {}  # what `verify` asks for
SIDES, TREE = pytest.StashKey(), pytest.StashKey()  # by which another plugin brings sides and trees of its own


@lru_cache(maxsize=None)
def load_target(name):
    return Catalog([Path(path) for path in ORDER["patches"]] if ORDER else []).target(name)


def pytest_addoption(parser):
    parser.addoption("--upstream", action="store_true", help="fetch every pin, and fail if one cannot be had")
    parser.addoption("--whole-matrix", action="store_true", help="every proof, script, pin and combination of options")
    parser.addoption("--gpu", action="store_true", help="only the proofs, on a real GPU in place of the pretend one")


def pytest_configure(config):
    if config.getoption("--gpu") and not (is_gpu_real() or ask_for_gpu()):
        raise pytest.UsageError("torch finds no CUDA GPU; leave --gpu out")
    config.addinivalue_line("markers", "thorough: just under verify and --whole-matrix, as it is slow")
    config.addinivalue_line("markers", "with_patches(*names): optional patches that the patched tree has too")
    config.addinivalue_line("markers", "at_commit(commit, tree): outside verify, the stock tree is this older one")
    config.addinivalue_line("markers", "matrix(**options): runs the test with `case` set to combinations of these")
    config.addinivalue_line(
        "markers",
        "target(name, one_pin=False, slow=False): the target whose trees the test runs on, at every pin or the default one; without --whole-matrix, slow=True takes only its default pin, and slow=LABEL that one",
    )
    config.addinivalue_line(
        "markers",
        "scripts(*quick): `script` is each script of the patch; just these outside verify and --whole-matrix",
    )
    config.addinivalue_line(
        "markers",
        "fails_on_stock(error, match, at=None, behind=(), leaves=(), left_out=None): the exception's name, a regular expression "
        "for its message, the innermost upstream function, the patches that must be in for the fault to show, those that cannot run "
        "without this proof's patch, and the "
        "exception's name and message among all other patches, where those change them",
    )


def pytest_generate_tests(metafunc):
    if "pin" in metafunc.fixturenames:
        target = metafunc.definition.get_closest_marker("target")
        pins = [] if ORDER else [pin.label for pin in load_target(target.args[0]).pins]
        if len(pins) > 1 and not metafunc.definition.get_closest_marker("at_commit"):
            slow = target.kwargs.get("one_pin") or (not _is_thorough(metafunc.config) and target.kwargs.get("slow"))
            pins = pins[:1] if slow is True else [slow] if slow else pins
            metafunc.parametrize("pin", pins, indirect=True, scope="session")
    for mark in metafunc.definition.iter_markers("matrix"):
        cases = matrix.cases(mark.kwargs, metafunc.config.getoption("--whole-matrix"))
        metafunc.parametrize("case", cases, ids=lambda case: ",".join(f"{key}={value}" for key, value in case.items()))
    for mark in metafunc.definition.iter_markers("scripts"):
        # Two patches may share a proof, and `verify --only` may have just one of them.
        patches = [each for each in patches_naming(metafunc.definition) if not ORDER or each.name in ORDER["names"]]
        paths = list(dict.fromkeys(path for patch in patches for path in scripts_of(metafunc.definition, patch)))
        if not _is_thorough(metafunc.config):
            paths = [path for path in paths if Path(path).stem.endswith(mark.args)]
            assert len(paths) == len(mark.args)
        metafunc.parametrize("script", paths, ids=lambda path: Path(path).stem)
    if "side" in metafunc.fixturenames and SIDES in metafunc.config.stash:
        metafunc.parametrize("side", metafunc.config.stash[SIDES](metafunc.definition))
    elif "side" in metafunc.fixturenames:
        is_first = not ORDER and _is_thorough(metafunc.config) and _patch_led_by(metafunc.definition)
        metafunc.parametrize("side", ["stock", "patched", *["left_out"] * bool(is_first)])


def _is_thorough(config):
    return ORDER or config.getoption("--whole-matrix")


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(config, items):
    def is_at_hand(item):
        """A proof with the parameter `script` is about that file, which the user's tree may lack."""
        script = getattr(item, "callspec", None) and item.callspec.params.get("script")
        return not (ORDER and script) or any(script in paths for paths in ORDER["paths"].values())

    def is_quick(item):
        is_later_proof = "side" in item.fixturenames and patches_naming(item) and not _patch_led_by(item)
        return not (is_later_proof or item.get_closest_marker("thorough"))

    items[:] = [item for item in items if is_at_hand(item) and (_is_thorough(config) or is_quick(item))]
    if config.getoption("--gpu"):
        items[:] = [item for item in items if "side" in item.fixturenames and patches_naming(item)]
    for item in items if config.pluginmanager.hasplugin("xdist") else ():
        item.add_marker(pytest.mark.xdist_group(_group_of(item)))


def _group_of(item):
    """Tests that share a fork server stay on one worker, since it takes long to start."""
    servers = [name for name in ("auditor_for", "server_for", "server") if name in item.fixturenames]
    is_shared = servers and not item.get_closest_marker("at_commit")
    return f"{item.path.parent.name}.{servers[0] if is_shared else item.path.stem}"


@pytest.fixture(scope="session")
def pin(request):
    """The label of the pin, or None for a target's only pin and for the tree that `verify` brings."""
    return getattr(request, "param", None)


@pytest.fixture(scope="session")
def trees_of(tmp_path_factory, pytestconfig):
    @lru_cache(maxsize=None)
    def stock_of(name, label):
        target, stock = load_target(name), tmp_path_factory.mktemp("trees") / "stock"
        if target.bundled:
            copy_out(target.bundled, stock)
        elif isinstance(label, tuple):
            sources.stock_at(target.pin(None)._replace(commit=label[0], tree=label[1]), stock, pytestconfig)
        else:
            sources.stock_at(target.pin(label), stock, pytestconfig)
        return stock

    @lru_cache(maxsize=None)
    def make(name, label=None, optional=()):
        target = load_target(ORDER["target"] if ORDER else name)
        names = [name for name in (ORDER["names"] if ORDER else target.patches) if not target.patches[name].optional]
        names = [] if isinstance(label, tuple) else names
        stock = Path(ORDER["stock"]) if ORDER else stock_of(name, label)
        trees = sources.Trees(target, stock, [*names, *optional], tmp_path_factory.mktemp("trees"))
        assert ORDER or [unit.detail for unit in trees.plan.conflicts] == []
        return trees

    return lambda name, label=None, optional=(): make(name, label, optional)


@pytest.fixture
def trees(request, trees_of, pin):
    """An optional patch is in for its own proofs alone, since it changes results that the others compare."""
    name = ORDER["target"] if ORDER else request.node.get_closest_marker("target").args[0]
    patches = load_target(name).patches.values()
    asked = [each for mark in request.node.iter_markers("with_patches") for each in mark.args]
    older = not ORDER and request.node.get_closest_marker("at_commit")
    own = [patch.name for patch in patches if (patch.optional or older) and _name(request.node) in proofs_of(patch)]
    return trees_of(name, older.args if older else pin, (*own, *asked))


@pytest.fixture
def first_crashes():
    """The patches without which the script at hand makes no step. Each of its other faults is `behind` them."""
    return []


@pytest.fixture
def tree(request, trees, side, pin, first_crashes):
    """The folder of the stock or the patched tree."""
    script = request.node.callspec.params.get("script")
    is_older = request.node.get_closest_marker("at_commit") or (pin and pin != trees.target.pin(None).label)
    if script and is_older and not (trees.stock / script).exists():
        pytest.skip(f"this version of upstream has no {script}")
    if script and f"{request.node.originalname}[{Path(script).stem}]" in UNPROVABLE.get((trees.target.name, pin), ()):
        pytest.skip("this proof cannot run on this version of upstream")
    if TREE in request.config.stash:
        return request.config.stash[TREE](trees, side, script)
    if side == "patched":
        return trees.patched
    mark = request.node.get_closest_marker("fails_on_stock")
    options = mark.kwargs if mark else {}
    if side == "left_out":
        gone = [_patch_left_out(request.node, script).name, *options.get("leaves", ())]
        return trees.with_just([each.patch.name for each in trees.plan.outcomes if each.patch.name not in gone])
    own = [patch.name for patch in patches_naming(request.node)]
    behind = [*options.get("behind", ()), *(name for name in first_crashes if name not in own)]
    return trees.with_just(list(dict.fromkeys(behind)))


def _name(item):
    return f"{os.path.realpath(item.path)}::{item.originalname}"


def patches_naming(item):
    patches = load_target(item.get_closest_marker("target").args[0]).patches.values()
    return [patch for patch in patches if _name(item) in proofs_of(patch)]


def scripts_of(item, patch):
    """The patch's files that this proof is about."""
    line = proofs_of(patch).get(_name(item))
    return [path for path in patch.files if line and line.covers(path)]


def _patch_led_by(item):
    """The patch whose first proof this is, in the files that it is about."""
    return next(
        (
            patch
            for patch in patches_naming(item)
            if next(iter(proofs_of(patch, scripts_of(item, patch)))) == _name(item)
        ),
        None,
    )


def _patch_left_out(item, script):
    """Of the patches that share this proof, the one that it proves in this script."""
    patches = [_patch_led_by(item), *patches_naming(item)]
    return next(patch for patch in patches if script in (None, *scripts_of(item, patch)))


def _expected_failure(item, trees):
    mark = item.get_closest_marker("fails_on_stock")
    naming = [unit for unit in trees.plan.units if _name(item) in proofs_of(unit.patch, unit.paths)]
    assert naming or not mark, "no patch names this proof in a 'Proof:' line"
    script = item.callspec.params.get("script")
    naming = [unit for unit in naming if script in (None, *unit.paths)]
    return mark if any(unit.state == PENDING for unit in naming) else None


def _is_of_an_older_fault(item):
    """`verify` runs such a proof on its own tree, which may need the patch for its first proof's fault alone."""
    return ORDER and item.get_closest_marker("at_commit") and not _patch_led_by(item)


def _describe(error, tree):
    """The exception's name, its message, and the innermost function of the tree that it came through."""
    if not isinstance(error, Failure):
        return type(error).__name__, str(error), None
    inside = [function for file, function, _ in error.frames if Path(tree).resolve() in Path(file).resolve().parents]
    return error.kind, error.message, inside[-1] if inside else None


def _one_line(kind, message, function):
    return f"{kind}: {message.strip().splitlines()[0][:200] if message.strip() else ''}" + (
        f" (in {function})" if function else ""
    )


@pytest.hookimpl(wrapper=True)
def pytest_pyfunc_call(pyfuncitem):
    if not {"tree", "side"} <= set(pyfuncitem.fixturenames):
        return (yield)
    values = pyfuncitem.funcargs
    mark = _expected_failure(pyfuncitem, values["trees"]) if values["side"] in ("stock", "left_out") else None

    def observed(text):
        pyfuncitem.user_properties.append(("observed", text))

    try:
        result = yield
    except Exception as error:
        kind, message, function = _describe(error, values["tree"])
        observed(_one_line(kind, message, function))
        if not mark:
            raise
        wanted, match, at = *mark.args, mark.kwargs.get("at")
        if values["side"] == "left_out" and "left_out" in mark.kwargs:
            wanted, match, at = *mark.kwargs["left_out"], None
        if not (kind == wanted and re.search(match, message) and at in (None, function)):
            observed(f"not the reported failure: {_one_line(kind, message, function)}")
            raise
        return True
    if mark and not _is_of_an_older_fault(pyfuncitem):
        observed(f"it passes on the {values['side']} tree, where it should raise {mark.args[0]}")
        pytest.fail(pyfuncitem.user_properties[-1][1], pytrace=False)
    observed((inspect.getdoc(pyfuncitem.function) or "passes").splitlines()[0])
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if (
        ORDER
        and "side" in item.fixturenames
        and (report.when == "call" or (report.when == "setup" and not report.passed))
    ):
        side = item.callspec.params["side"]
        case = "-".join(part for part in item.callspec.id.split("-") if part != side)
        text = dict(item.user_properties).get("observed") or _one_line(*_describe(call.excinfo.value, ORDER["stock"]))
        ORDER["tell"](total=item.session.testscollected, result=[_name(item), case, side, report.outcome, text])
    return report


def pytest_terminal_summary(terminalreporter):
    missed = {}
    for report in terminalreporter.stats.get("skipped", []):
        if sources.SKIPPED in report.longrepr[2]:
            missed.setdefault(report.longrepr[2], set()).add(report.nodeid.partition("[")[0])
    for reason, names in missed.items():
        terminalreporter.section("upstream tests that did not run", yellow=True)
        terminalreporter.line(f"{reason}; `ci/test --upstream` fetches it\n  " + "\n  ".join(sorted(names)))
