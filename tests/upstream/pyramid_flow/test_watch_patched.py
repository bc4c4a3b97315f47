"""`watch` raises no false alarm on the patched trainer, and changes none of its weights."""

from functools import partial

import pytest

from diffmend.watch import Logs
from tests.upstream.pyramid_flow import forked

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.parametrize("ranks", [1, pytest.param(2, marks=pytest.mark.thorough)])
def test_the_patched_trainer_gets_no_finding(patched_clips, tmp_path, ranks):
    logs = Logs(tmp_path / "logs")
    logs.folder.mkdir()
    watched, _ = patched_clips.train(ranks=ranks, job=partial(forked.train_under_watch, logs.folder))
    unwatched, _ = patched_clips.train(ranks=ranks)
    logs.read()
    assert logs.findings == []
    assert logs.state_of("no-gradient").state == logs.state_of("repeated-noise").state == "made"
    assert all(watched[name].equal(unwatched[name]) for name in unwatched)
