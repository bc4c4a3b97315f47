import os
import time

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
