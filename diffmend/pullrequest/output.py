"""Reads what a regression test printed before and after its fix, for an issue and a pull request to quote.

Running the tests needs upstream's libraries and minutes each, so `ci/requests --record` keeps their output in the
target's `regression.json`. An entry counts only for the very test and fixes that it was recorded with.
"""

from __future__ import annotations

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from diffmend.errors import FormatError
from diffmend.patchfile import Patch, Target
from diffmend.pullrequest.regression import regression_test_of

OUTPUT_FORMAT = 1


class Output(NamedTuple):
    digest: str
    commit: str  # of upstream
    ran_on: str  # the machine, and the versions of Python and the libraries
    before: str  # the error, and pytest's last line
    after: str
    is_behind_a_crash: bool  # so that `before` is of a tree with the fixes that the request requires


def output_file(patch: Patch) -> Path:
    return patch.target_folder / "regression.json"


def digest_of(target: Target, patch: Patch, test: str) -> str:
    """`test` is the upstream path of one of the patch's regression tests."""
    fixes = sorted(each.digest for each in target.patches.values() if each.problem == patch.problem)
    text = regression_test_of(patch, test).replace(b"\r\n", b"\n")
    return hashlib.sha256(text + "".join(fixes).encode()).hexdigest()[:16]


def recorded_output(target: Target, patch: Patch, test: str) -> Output | None:
    file = output_file(patch)
    if not file.exists():
        return None
    try:
        recorded = json.loads(file.read_bytes())
        if recorded["format"] != OUTPUT_FORMAT:
            raise ValueError(f"it has format {recorded['format']}")
        output = Output(**recorded["tests"][test]) if test in recorded["tests"] else None
    except (ValueError, KeyError, TypeError) as error:
        raise FormatError(
            file, 1, f"this is no output that diffmend can quote ({error}); restore or delete it"
        ) from None
    return output if output and output.digest == digest_of(target, patch, test) else None
