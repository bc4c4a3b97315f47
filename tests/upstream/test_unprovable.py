"""`ci/verify` excuses the listed proofs for their listed reason, and nothing else."""

import pytest

from diffmend.patchfile import Catalog
from diffmend.verify.evidence import Proof, Verdict, write_reports
from tests.upstream.unprovable import are_the_only_failures

REASONS = {"test_listed[script]": "does not start"}
LISTED = Proof("test_listed[script]", False, "FAILED: it does not start", "FAILED: it does not start")
HOLDS = Proof("test_other", True, "the fault", "the right value")


@pytest.mark.parametrize(
    ("proofs", "fault", "is_excused"),
    [
        ([LISTED, HOLDS], "", True),
        ([LISTED, HOLDS._replace(ok=False)], "", False),
        ([LISTED._replace(after="FAILED: the patch broke it")], "", False),
        ([LISTED._replace(before="the fault")], "", False),
        ([LISTED._replace(ok=True)], "", False),
        ([LISTED], "a conflict", False),
    ],
)
def test_only_the_listed_failures_are_excused(proofs, fault, is_excused, tmp_path):
    patch = next(iter(Catalog([]).target("sample").patches.values()))
    write_reports("sample", [Verdict(patch, "pending", proofs, fault)], tmp_path)
    assert are_the_only_failures(REASONS, tmp_path / "junit.xml") == is_excused
