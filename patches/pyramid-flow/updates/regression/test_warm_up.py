import pytest
from trainer_misc import cosine_scheduler


# Without the fix, it fails with `AssertionError`.
def test_the_cosine_schedule_warms_up_by_steps_alone():
    rates = cosine_scheduler(1.0, 0.0, epochs=1, niter_per_ep=6, warmup_epochs=0, warmup_steps=3)

    assert rates.tolist() == pytest.approx([0, 0.5, 1, 1, 0.75, 0.25])
