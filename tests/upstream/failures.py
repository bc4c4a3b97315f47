from diffmend_plugins.harness.forkserver import Failure


def failure_of(call, kind, before=None, otherwise="it ended with status 0"):
    """The expected failure, which comes before the log has `before`. Any other is raised, so that a proof shows it."""
    try:
        call()
    except Failure as failure:
        if failure.kind != kind or (before and before in failure.log):
            raise
        return failure
    raise AssertionError(otherwise)
