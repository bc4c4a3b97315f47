"""Each check finds its faults and no other, stays quiet on sound practices, and changes no bit of a run."""

from contextlib import closing

import pytest

from diffmend.watch import Logs, check_texts
from diffmend_plugins.harness.forkserver import ForkServer
from tests.plugins.watch import forked, loops
from tests.plugins.watch.loops import FAULTY, FAULTY_ON_TWO_RANKS, SOUND, edited


@pytest.fixture(scope="module")
def server():
    with closing(ForkServer([forked.__name__], optional=["torch._dynamo", "bitsandbytes"])) as started:
        yield started


@pytest.fixture
def watched(server, tmp_path):
    def run(swaps, ranks=0, may_fail=False):
        script, logs = tmp_path / "train.py", Logs(tmp_path / "logs")
        script.write_text(edited(swaps))
        logs.folder.mkdir()
        results = [
            server.run(forked.train, str(script), each, folder=tmp_path, ranks=ranks)
            for each in (str(logs.folder), "")
        ]
        assert results[0] == results[1], "the watched run has other weights"
        logs.read()
        failed = {
            name: logs.state_of(name).detail for name in check_texts() if logs.state_of(name).state == "switched off"
        }
        assert may_fail or failed == {}
        assert {finding.file for finding in logs.findings} <= {str(script)}
        return logs

    return run


def checks_of(logs):
    return {finding.check for finding in logs.findings}


def test_every_check_has_a_fault():
    assert {*FAULTY, *FAULTY_ON_TWO_RANKS} == set(check_texts())


@pytest.mark.parametrize(("check", "case"), [(check, case) for check, cases in FAULTY.items() for case in cases])
def test_a_fault_is_found(watched, check, case):
    assert checks_of(watched(FAULTY[check][case])) == {check}


@pytest.mark.parametrize("case", SOUND)
def test_a_sound_practice_is_not_reported(watched, case):
    assert watched(SOUND[case]).findings == []


@pytest.mark.parametrize("check", FAULTY_ON_TWO_RANKS)
def test_a_fault_of_two_ranks_is_found(watched, check):
    assert checks_of(watched(FAULTY_ON_TWO_RANKS[check], ranks=2)) == {check}


def test_every_check_is_made_on_two_sound_ranks(watched):
    logs = watched([], ranks=2)
    assert logs.findings == []
    assert [name for name in check_texts() if logs.state_of(name).state != "made"] == []


def test_a_finding_has_the_users_line_and_the_rows_that_were_judged(watched):
    swaps = FAULTY["mispaired"]["captions flipped"]
    logs = watched(swaps)
    (finding,) = logs.findings
    assert "prediction = model(" in edited(swaps).splitlines()[finding.line - 1]
    assert finding.message.startswith("2 of 2 judged rows")
    assert logs.state_of("mispaired") == ("made", "24 of 24 rows judged, 24 mispaired")


def test_rows_that_cannot_be_followed_are_not_called_sound(watched):
    logs = watched([loops.ENCODE, f"torch.from_numpy({loops.ENCODE}.numpy())"])
    assert logs.state_of("mispaired").state == "not made"
    assert logs.state_of("mispaired").detail.startswith("0 of 24 rows judged")


def test_a_late_fault_is_found_after_the_first_steps(watched):
    late = ["    unet.train()\n", "    unet.train(count < 16)\n", "range(4 * ranks)", "range(5)"]
    assert "at step 17" in watched(late).findings[0].message


def test_a_check_that_fails_is_switched_off_alone(watched):
    broken = loops.before_loop("import diffmend_plugins.watch.checks.not_zeroed as check", "check.weights_of = None")
    logs = watched([*broken, *FAULTY["stalled-rate"]["a short schedule"]], may_fail=True)
    assert logs.state_of("not-zeroed").state == "switched off"
    assert checks_of(logs) == {"stalled-rate"}


@pytest.mark.parametrize(
    "compiled",
    [
        "model = torch.compile(unet, backend='aot_eager', fullgraph=True)",
        "model = torch.compile(lambda *inputs: unet(*inputs), backend='eager', fullgraph=True)",
    ],
)
def test_a_compiled_model_is_watched(watched, compiled):
    logs = watched([*loops.before_loop(compiled), loops.ZERO, "pass"])
    assert checks_of(logs) == {"not-zeroed"}


def test_an_optimizer_of_bitsandbytes_is_watched(watched):
    pytest.importorskip("bitsandbytes")
    logs = watched(["torch.optim.AdamW(", "__import__('bitsandbytes').optim.AdamW8bit(", loops.ZERO, "pass"])
    assert checks_of(logs) == {"not-zeroed"}


def test_under_fsdp_it_says_what_it_cannot_check(watched):
    sharded = "from torch.distributed.fsdp import fully_shard\nfully_shard(unet), fully_shard(encoder)\nparams = ["
    swaps = ["params = [", sharded, "nn.parallel.DistributedDataParallel(unet)", "unet"]
    swaps += ["nn.parallel.DistributedDataParallel(encoder)", "encoder", "save_file({", "print({"]
    logs = watched(swaps, ranks=2)
    assert logs.findings == []
    assert logs.state_of("drifting-ranks") == ("not made", "FSDP shards the weights")
    assert logs.state_of("mispaired").state == "made"
