"""`scan` finds the faults that upstream has mended since a copy was made, by the marks that tools/history.py derives."""

import json

import pytest

from diffmend.patchfile import Catalog
from tests.engine.old_upstream import FIRST, PINNED, UPDATED, WITH_AVERAGE, OldUpstream
from tests.engine.project import Project
from tools import history

STALLED, SWAPPED = "stalled-average", "swapped-sides"


def write_rows(upstream, *rows):
    text = "Scripts: train\n" + "".join("\t".join(row) + "\n" for row in rows)
    (upstream.project.patches / "demo/history.tsv").write_text(text)
    return history.write(Catalog([upstream.project.patches], [upstream.pins]), "demo")


def rows_of(upstream, patch=""):
    first, brought, updated, last = (commit[:10] for commit in upstream.commits)
    return [
        [first],
        [updated, STALLED, "train", "model", "average.update", brought, "", "average", "The average stalls."],
        [last, SWAPPED, "train", "recipe", "row.left", "first", patch, "True", "The sides are swapped."],
    ]


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    folder = tmp_path_factory.mktemp("history")
    made = OldUpstream(Project(folder), folder / "upstream")
    assert write_rows(made, *rows_of(made))
    return made


def faults(upstream, folder, text, *words):
    """Without our own patch's, and with a question mark where it says "may"."""
    (folder / "mine.py").write_bytes(text.encode())
    (script,) = json.loads(upstream("scan", "--json", *words).out)["scripts"]
    return [each["patch"] + "?" * (not each["certain"]) for each in script["findings"] if "commit" in each]


@pytest.mark.parametrize(
    ("text", "expected"),
    [(FIRST, [SWAPPED]), (WITH_AVERAGE, [STALLED, SWAPPED]), (UPDATED, [SWAPPED]), (PINNED, [])],
    ids=["before the fault", "with it", "after its fix", "at the pin"],
)
def test_a_fault_is_found_from_the_commit_that_brought_it_up_to_its_fix(upstream, tmp_path, text, expected):
    assert faults(upstream, tmp_path, text) == expected


def test_a_finding_names_its_line_its_commit_and_the_release(upstream, tmp_path):
    (tmp_path / "mine.py").write_text(WITH_AVERAGE)
    ran = upstream("scan")
    line = WITH_AVERAGE.splitlines().index("    model.save(size).stale") + 1
    mended = f"Upstream mended it in v0.2.0, with commit {upstream.commits[2][:10]}."
    assert f"mine.py:{line}: model: The average stalls. A run meets it if --average is set. {mended}" in ran.out
    assert (ran.status, "rebase FILE" in ran.out) == (1, True)
    rules = json.loads(upstream("scan", "--sarif").out)["runs"][0]["tool"]["driver"]["rules"]
    assert f"demo/{STALLED}" in [rule["id"] for rule in rules]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("\n", "\r\n", [STALLED, SWAPPED]),
        ("default=0.1", "default=0.5", [STALLED, SWAPPED]),
        (
            "[row.left for row in rows]",
            "[\n        row.left  # mine\n        for row in rows\n    ]",
            [STALLED, SWAPPED],
        ),
        ("    model.warm()\n", "    model.warm()\n    print(model)\n", [STALLED, SWAPPED]),
        ("    model.warm()\n", "    model.cool()\n", [f"{STALLED}?", f"{SWAPPED}?"]),
        ("row.left for", "row.middle for", [STALLED]),
        ("    model.settle()\n", "    model.on_step(average.update)\n", [f"{SWAPPED}?"]),
        ("    rows = load(args)\n", "    rows = my_own(args)\n", [f"{STALLED}?"]),
    ],
    ids=["line ends", "a default", "layout", "a log line", "another line", "rewritten", "mended elsewhere", "unused"],
)
def test_an_edited_copy(upstream, tmp_path, old, new, expected):
    assert faults(upstream, tmp_path, WITH_AVERAGE.replace(old, new)) == expected


def test_a_command_meets_only_the_faults_of_its_flags(upstream, tmp_path):
    assert faults(upstream, tmp_path, WITH_AVERAGE, "--", "python", "mine.py") == [SWAPPED]
    assert faults(upstream, tmp_path, WITH_AVERAGE, "--", "python", "mine.py", "--average") == [STALLED, SWAPPED]


def test_a_fault_is_skipped_picked_and_ignored_by_its_name(upstream, tmp_path):
    assert faults(upstream, tmp_path, WITH_AVERAGE, "--skip", STALLED) == [SWAPPED]
    assert faults(upstream, tmp_path, WITH_AVERAGE, "--only", STALLED) == [STALLED]
    assert faults(upstream, tmp_path, WITH_AVERAGE, "--only", "saving") == []
    assert faults(upstream, tmp_path, f"{WITH_AVERAGE}# diffmend: ignore[{STALLED}]\n") == [SWAPPED]
    assert upstream("scan").err == ""


def test_fix_does_not_call_an_old_copy_clean(upstream, tmp_path):
    assert faults(upstream, tmp_path, WITH_AVERAGE, "--fix") == [STALLED, SWAPPED]
    assert ".fresh" in (tmp_path / "mine.py").read_text()
    assert upstream("scan").status == 1


@pytest.mark.parametrize("word", [STALLED, "average stalls", 2])
def test_explain(upstream, word):
    out = upstream("explain", upstream.commits[word] if word == 2 else word).out
    assert "A run in which --average is set." in out
    assert f"In v0.2.0, for train:\n    {upstream.folder.as_uri()}/commit/{upstream.commits[2][:10]}" in out


MENDS_ALL = "@@ examples/train.py: load @@\n+ rows.sort()\n  return $_\n"
AS_UPSTREAM = f"{MENDS_ALL}@@ fixed-if examples/train.py: load @@\n  $_.right\n"


@pytest.mark.parametrize(("hunks", "expected"), [(AS_UPSTREAM, []), (MENDS_ALL, [SWAPPED])], ids=["whole", "part"])
def test_a_fault_of_our_own_patch_is_told_apart_only_where_it_is_a_part(project, tmp_path, hunks, expected):
    upstream = OldUpstream(project, tmp_path / "upstream")
    project.patch("sides", hunks, "Severity: silent")
    assert write_rows(upstream, *rows_of(upstream, patch="sides"))
    found = faults(upstream, tmp_path, UPDATED, "mine.py")
    assert [name.rstrip("?") for name in found] == expected
    assert faults(upstream, tmp_path, UPDATED, "mine.py", "--fix") == []


def test_a_row_that_does_not_fit_its_commit_is_refused(project, tmp_path, capfd):
    upstream = OldUpstream(project, tmp_path / "upstream")
    assert not write_rows(upstream, [upstream.commits[2][:10], "other", "train", "cost", "nothing", "", "", "", "A."])
    assert "changes no statement with one of these words" in capfd.readouterr().out


@pytest.mark.parametrize(
    ("row", "error"),
    [("a\tb", "a row is a commit alone"), ("a\tb\ttrain\tbad\tw\t\t\t\tH.", "impact"), ("Format: 2", "upgrade")],
)
def test_a_bad_row_is_named(project, tmp_path, row, error):
    upstream = OldUpstream(project, tmp_path / "upstream")
    (project.patches / "demo/history.tsv").write_text(f"\n{row}\n")
    upstream("explain", "anything").refused(2, "history.tsv:2", error)


def test_fix_mends_a_commands_fault_that_the_patchs_own_condition_leaves_out(project, tmp_path):
    upstream = OldUpstream(project, tmp_path / "upstream")
    project.patch("sides", MENDS_ALL, "Severity: silent", "When: slow")
    assert write_rows(upstream, *rows_of(upstream, patch="sides"))
    assert faults(upstream, tmp_path, UPDATED, "--fix", "--", "python", "mine.py") == []
    assert "rows.sort()" in (tmp_path / "mine.py").read_text()
