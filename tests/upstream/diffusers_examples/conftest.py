from functools import lru_cache

import pytest

from diffmend_plugins.harness.forkserver import ForkServer
from diffmend_plugins.tracer.data import TracerData
from tests.upstream.diffusers_examples.qwen import Qwen

PRELOAD = [f"{__package__}.qwen_jobs", f"{__package__}.sdxl_jobs", "bitsandbytes", "datasets", "peft", "tensorboardX"]


@pytest.fixture(scope="session")
def server_for():
    """A fork server with a stock tree's own diffusers, or for None with the installed one."""
    servers = {}

    def get(stock):
        if stock not in servers:
            servers[stock] = ForkServer(PRELOAD, [stock / "src"] if stock else [])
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


@pytest.fixture
def data(tmp_path):
    return lambda *counts, **options: TracerData(tmp_path / "data", *counts, **options).write()
