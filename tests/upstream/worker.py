"""The worker of `diffmend verify`: pytest, with the plugin `proofs`."""

import os
import re
import sys
from contextlib import redirect_stderr, redirect_stdout
from importlib.util import find_spec
from io import StringIO
from pathlib import Path

from diffmend_plugins.harness.worker import Refusal, serve

ADVICE = "install diffmend's extra `verify` there, or name another interpreter with --python"


def work(order, tell):
    if not find_spec("pytest"):
        raise Refusal(f"verify needs pytest, which {sys.executable} lacks; {ADVICE}")
    import pytest

    from tests.upstream import proofs

    proofs.ORDER.update(order, tell=tell)
    os.environ.update(PYTEST_DISABLE_PLUGIN_AUTOLOAD="1", PYTEST_ADDOPTS="")
    here = str(Path(__file__).resolve().parent)
    options = ["-c", os.devnull, "--rootdir", here, "--confcutdir", here, "--strict-markers", "-p", "no:cacheprovider"]
    options += ["-q", "--tb=short", "--basetemp", os.path.join(order["scratch"], "pytest")]
    with StringIO() as log, redirect_stdout(log), redirect_stderr(log):
        if pytest.main([*options, *order["proofs"]], [proofs]) not in (0, 1):
            told = re.findall(r"(?m)^(?:E +|ERROR: )(.*)", log.getvalue()) or log.getvalue().strip().splitlines()
            raise Refusal(f"pytest could not run the proofs with {sys.executable} ({told[-1]}); {ADVICE}")


if __name__ == "__main__":
    serve(work)
