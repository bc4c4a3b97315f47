import runpy

import pytest

pytestmark = pytest.mark.target("sample")


def report_of(tree, rows):
    return runpy.run_path(str(tree / "stats" / "report.py"))["Report"](rows)


@pytest.mark.fails_on_stock("ValueError", "could not convert string to float: ''")
def test_blank_row_is_skipped(tree):
    """The mean of 2, a blank and 4 is 3."""
    assert report_of(tree, ["2", "", "4"]).mean() == 3


@pytest.mark.fails_on_stock("AssertionError", r"assert 2\.0 == 3")
def test_skipped_row_is_not_counted(tree):
    """A skipped row does not lower the mean."""
    report = report_of(tree, ["2", "", "4"])
    report.filled_rows = lambda: ["2", "4"]
    assert report.mean() == 3
