import pytest

from tests.engine.rules.trainer import PLAIN, found

FAULTY = {
    "no set_epoch": (PLAIN, "sampler.set_epoch(epoch)", "pass"),
}
QUIET = {
    "no shuffle": (PLAIN, "sampler.set_epoch(epoch)", "pass", "Sampler(data)", "Sampler(data, shuffle=False)"),
    "another loader": (PLAIN, "sampler.set_epoch(epoch)", "pass", "enumerate(loader)", "enumerate(other)"),
    "one pass": (PLAIN, "sampler.set_epoch(epoch)", "pass", "for epoch in range(epochs):", "if True:"),
}


@pytest.mark.parametrize("case", FAULTY)
def test_it_is_found(case):
    text, *swaps = FAULTY[case]
    assert "DistributedSampler" in found("same-order", text, swaps)


@pytest.mark.parametrize("case", QUIET)
def test_it_stays_quiet(case):
    text, *swaps = QUIET[case]
    assert found("same-order", text, swaps) is None
