from contextlib import ExitStack, closing
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from diffmend_plugins.audit.auditor import Auditor
from diffmend_plugins.audit.discovery import scenarios_of
from diffmend_plugins.audit.forked import in_family
from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.tracer.data import TracerData
from tests.upstream import sources
from tests.upstream.diffusers_examples.qwen import Qwen
from tests.upstream.diffusers_examples.releases import RELEASES, import_path
from tests.upstream.proofs import load_target

PRELOAD = [
    f"{__package__}.qwen_forked",
    f"{__package__}.sdxl_forked",
    "bitsandbytes",
    "datasets",
    "peft",
    "tensorboardX",
]
FIRST_CRASHES = {
    "train_control_cogview4": ["epoch-schedule", "text-device", "text-mask"],
    "train_cosmos_predict25_lora": ["full-precision", "given-frames"],
    "train_text_to_image_lora_decoder": ["peft-lora", "last-pictures"],
    "train_text_to_image_lora_prior": ["peft-lora", "last-pictures"],
    **{
        f"train_lcm_distill_{name}_wds": ["shard-end", "shard-defaults"]
        for name in ("sd", "sdxl", "lora_sd", "lora_sdxl")
    },
}


@pytest.fixture(scope="session")
def server_for():
    """A fork server with a stock tree's own diffusers, or for None with the installed one."""
    servers = {}

    def get(stock):
        if stock not in servers:
            servers[stock] = ForkServer(PRELOAD, [stock / "src"] if stock else [], on_device=True)
        return servers[stock]

    yield get
    for server in servers.values():
        server.close()


@pytest.fixture(scope="session")
def qwen_for(server_for, tmp_path_factory):
    return lru_cache(maxsize=None)(lambda stock: Qwen(server_for(stock), tmp_path_factory.mktemp("qwen")))


@pytest.fixture
def qwen(qwen_for, trees):
    return qwen_for(trees.stock)


@pytest.fixture(scope="session")
def auditor_for(tmp_path_factory):
    with ExitStack() as stack:

        @lru_cache(maxsize=None)
        def get(stock, *libraries):
            scripts, path = map(str, stock.glob("examples/[!r]*/**/t*.py")), [*import_path(stock), *libraries]
            auditor = Auditor(scripts, path, tmp_path_factory.mktemp("audit").resolve(), on_device=True)
            return stack.enter_context(closing(auditor))

        yield get


@pytest.fixture
def first_crashes(request):
    return FIRST_CRASHES.get(Path(request.node.callspec.params.get("script", "")).stem, [])


@pytest.fixture(autouse=True)
def _with_decord(request):
    """It has wheels for few kinds of machine."""
    if "cogvideox" in request.node.name and not find_spec("decord"):
        pytest.skip("needs decord")


@pytest.fixture
def auditor(auditor_for, trees):
    return auditor_for(trees.stock)


@pytest.fixture
def cell(auditor, tree, script):
    def run(name, alone=False, switches=(), **changes):
        """With `alone`, just the run that a job is compared with."""
        scenario = scenarios_of(script)[name]._replace(**changes)
        if alone:
            scenario = scenario._replace(run=scenario.reference, reference=None)
        if switches:
            scenario = scenario._replace(run=scenario.run._replace(switches=switches))
        return auditor.cell(auditor.subject(tree / script), scenario)

    return run


@pytest.fixture
def every_library(monkeypatch):
    """The census ran with them all."""
    monkeypatch.setattr("diffmend_plugins.audit.scenarios.find_spec", bool)


@pytest.fixture
def forked(auditor, tree, script, tmp_path):
    """Runs a function of a `_forked` module on the script, with the flags of a scenario and any more."""

    def run(function, scenario, *more, arguments=()):
        subject = auditor.subject(tree / script)
        with auditor.prepared(subject, scenario, epochs=1) as (_, flags, _):
            given = (str(subject.script), [*flags, *more], tmp_path.parent, *arguments)
            return auditor.server.run(in_family, subject.module, function, *given, folder=tmp_path)[0]

    return run


@pytest.fixture
def release(request, tmp_path):
    """Makes the trees of one of `RELEASES`, for a topic."""
    target = load_target("diffusers")
    commit, tree = RELEASES[request.param]
    stock = sources.stock_at(target.pin(None)._replace(commit=commit, tree=tree), tmp_path / "stock", request.config)
    return lambda topic: sources.Trees(target, stock, [topic], tmp_path)


@pytest.fixture
def data(tmp_path):
    return lambda *counts, **options: TracerData(tmp_path / "data", *counts, **options).write()
