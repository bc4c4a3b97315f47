from functools import lru_cache

import pytest

from diffmend_plugins.tracer.data import TracerData
from tests.upstream.diffusers_examples.qwen import Qwen, serve


@pytest.fixture(scope="session")
def qwen_for(tmp_path_factory):
    """The Qwen script's runner for a stock tree, whose `src` is the diffusers that it imports."""
    servers = []

    @lru_cache(maxsize=None)
    def make(stock):
        servers.append(serve(stock))
        return Qwen(servers[-1], tmp_path_factory.mktemp("qwen"))

    yield make
    for server in servers:
        server.close()


@pytest.fixture
def qwen(qwen_for, trees):
    return qwen_for(trees.stock)


@pytest.fixture
def data(tmp_path):
    return lambda *counts, **options: TracerData(tmp_path / "data", *counts, **options).write()
