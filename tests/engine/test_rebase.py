"""`rebase` carries the user's edits of an old copy onto the pinned script."""

import json

import pytest

from tests.engine.old_upstream import FIRST, PINNED, UPDATED, WITH_AVERAGE, OldUpstream
from tests.engine.project import Project

PATCHED = PINNED.replace(".stale", ".fresh")
MY_LINE = "    model.warm()\n", "    model.warm()\n    model.cool()\n"


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rebase")
    return OldUpstream(Project(folder), folder / "upstream")


@pytest.fixture
def rebase(upstream, tmp_path):
    """Returns the report, with the exit status and the new file's text."""

    def run(text, *words):
        (tmp_path / "mine.py").write_bytes(text.encode())
        ran = upstream("rebase", "mine.py", "--json", *words)
        report = json.loads(ran.out)
        assert (tmp_path / "mine.py").read_bytes() == text.encode()
        return {**report, "status": ran.status, "text": (tmp_path / report["written"]).read_bytes().decode()}

    return run


@pytest.mark.parametrize("text", [FIRST, WITH_AVERAGE, UPDATED, PINNED])
def test_a_stock_version_becomes_the_patched_pin(rebase, text):
    report = rebase(text)
    assert (report["status"], report["text"], report["fixed"]) == (0, PATCHED, ["saving"])


def test_an_edit_is_kept_and_the_fixes_can_be_reverted(rebase, upstream, tmp_path):
    report = rebase(WITH_AVERAGE.replace(*MY_LINE))
    assert (report["from"], report["onto"], report["text"]) == ("v0.1.0", "v0.2.0", PATCHED.replace(*MY_LINE))
    assert upstream("revert", "mine_rebased.py").status == 0
    assert (tmp_path / "mine_rebased.py").read_bytes().decode() == PINNED.replace(*MY_LINE)


def test_the_report_says_what_the_new_script_needs(upstream, tmp_path):
    (tmp_path / "mine.py").write_text(FIRST)
    out = upstream("rebase", "mine.py").out
    assert f"nearest to commit {upstream.commits[0][:10]}" in out
    assert "It needs demo 0.2 or later.\nFlags that are gone: --slow\nNew flags: --seed\n" in out
    assert "The default of --rate was 0.1, and is 0.01." in out
    assert "verify --target demo --file mine_rebased.py --as examples/train.py" in out


def test_our_fixes_in_the_old_copy_are_not_taken_for_edits(rebase, upstream, tmp_path):
    (tmp_path / "mine.py").write_bytes(FIRST.encode())
    assert upstream("apply", "--file", "mine.py").status == 0
    assert rebase((tmp_path / "mine.py").read_bytes().decode())["text"] == PATCHED


@pytest.mark.parametrize("saved", [lambda text: text.replace("\n", "\r\n"), lambda text: f"\ufeff{text}"])
def test_line_ends_and_a_byte_order_mark_are_kept(rebase, saved):
    assert rebase(saved(FIRST.replace(*MY_LINE)))["text"] == saved(PATCHED.replace(*MY_LINE))


@pytest.mark.parametrize(("mine", "expected"), [('require("0.0")', 'require("0.2")'), ("# no check", "# no check")])
def test_the_check_of_the_version_is_no_conflict(rebase, mine, expected):
    assert rebase(FIRST.replace('require("0.1")', mine))["text"] == PATCHED.replace('require("0.2")', expected)


def test_a_conflict_is_shown_as_git_shows_it(rebase):
    report = rebase(FIRST.replace("row.left", "row.middle"))
    opening = report["text"].splitlines()[report["conflicts"][0] - 1]
    assert (report["status"], opening, report["fixed"]) == (1, "<<<<<<< mine.py", [])
    assert "row.middle" in report["text"].partition("=======")[0]
    assert "row.right" in report["text"].partition("=======")[2]
    assert " apply " in report["next"][0]


@pytest.mark.parametrize(
    ("line", "reason"),
    [
        ("model.show(size)", "nothing defines `size` any more"),
        ("model.pace(args.slow)", "nothing defines `slow` any more"),
        ("model.test(load(rows))", "this file's `load`"),
        ("average = 0", "both have brought in a `average` of their own"),
    ],
)
def test_a_line_that_merges_and_would_fail_is_a_conflict(rebase, line, reason):
    report = rebase(FIRST.replace("    model.settle()\n", f"    model.settle()\n    {line}\n"))
    assert report["status"] == 1
    assert f"<<<<<<< mine.py\n    {line}\n=======\n>>>>>>> v0.2.0: {reason}" in report["text"]


def test_a_flag_that_both_added_is_a_conflict(rebase):
    parser = "    parser = argparse.ArgumentParser()\n"
    report = rebase(FIRST.replace(parser, f'{parser}    parser.add_argument("--seed")\n'))
    assert ">>>>>>> v0.2.0: --seed is declared above too" in report["text"]


@pytest.mark.parametrize(("out", "written"), [("new", "new/mine.py"), ("new/other.py", "new/other.py")])
def test_out_is_a_folder_or_a_file(rebase, out, written):
    assert rebase(FIRST, "--out", out)["written"] == written


def test_nothing_is_overwritten(rebase, upstream):
    rebase(FIRST)
    upstream("rebase", "mine.py").refused(2, "mine_rebased.py is there already")
    upstream("rebase", "mine.py", "--out", ".").refused(2, "mine.py is there already")


@pytest.mark.parametrize(
    ("text", "words", "error"),
    [
        (None, [], "is no file"),
        ("print(1)\n", [], "cannot tell which file"),
        (f"{FIRST}(", [], "does not parse"),
        (FIRST, ["--source", "nowhere"], "cannot fetch the history"),
    ],
    ids=["absent", "another file", "broken", "no upstream"],
)
def test_bad_input_writes_nothing(upstream, tmp_path, text, words, error):
    if text:
        (tmp_path / "mine.py").write_text(text)
    upstream("rebase", "mine.py", *words).refused(2, error)
    assert not (tmp_path / "mine_rebased.py").exists()


def test_a_copy_that_is_newer_than_the_pin_is_not_taken_back(project, tmp_path):
    upstream = OldUpstream(project, tmp_path / "upstream")
    upstream.commit(PINNED.replace(*MY_LINE))
    (tmp_path / "mine.py").write_text(PINNED.replace(*MY_LINE))
    upstream("rebase", "mine.py").refused(2, "newer than the pin v0.2.0")
