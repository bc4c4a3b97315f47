import os
import time
from contextlib import closing
from importlib import import_module

import pytest

from diffmend_plugins.harness.forkserver import Failure, ForkServer

STATE = []


@pytest.fixture(scope="module")
def server():
    server = ForkServer()
    yield server
    server.close()


def remember():
    STATE.append(os.environ.get("RANK"))
    return STATE


def fail_on_rank_1():
    if os.environ["RANK"] == "1":
        raise KeyError("cause")
    time.sleep(600)


def test_every_job_starts_clean(server, tmp_path):
    assert server.run(remember, folder=tmp_path) == [[None]]
    assert server.run(remember, folder=tmp_path, ranks=2) == [["0"], ["1"]]


def test_one_failing_rank_ends_the_job(server, tmp_path):
    with pytest.raises(Failure) as failure:
        server.run(fail_on_rank_1, folder=tmp_path, ranks=2)
    assert (failure.value.kind, failure.value.message, failure.value.frames[-1][1]) == (
        "KeyError",
        "'cause'",
        "fail_on_rank_1",
    )


def test_a_hang_and_a_crash_are_failures(server, tmp_path):
    with pytest.raises(Failure, match="Timeout"):
        server.run(time.sleep, 600, folder=tmp_path, limit=0.2)
    with pytest.raises(Failure, match="Crash"):
        server.run(os._exit, 3, folder=tmp_path)


def variables():
    return {name: os.environ.get(name) for name in ("RANK", "WORLD_SIZE", "MASTER_ADDR", "ACCELERATE_USE_FSDP")}


def test_a_job_does_not_join_the_one_that_started_it(tmp_path, monkeypatch):
    for name in variables():
        monkeypatch.setenv(name, "1")
    with closing(ForkServer()) as server:
        assert server.run(variables, folder=tmp_path) == [dict.fromkeys(variables())]


def import_lazily():
    try:
        import_module("absent_library")
    except ImportError as error:
        raise RuntimeError("Failed to import a pipeline (look up to see its traceback):") from error


def test_a_missing_library_is_named_through_the_error_that_wraps_it(server, tmp_path):
    with pytest.raises(Failure, match=r"^ModuleNotFoundError: No module named 'absent_library'"):
        server.run(import_lazily, folder=tmp_path)
