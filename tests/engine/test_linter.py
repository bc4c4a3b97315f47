"""The commands work as a linter's do: they find their target, preview, take comments and settings, and explain."""

import io
import json
import sys

import pytest

from diffmend.cli import main
from tests.engine.project import ROOT, diffmend, git
from tests.engine.scanner import STOCK


@pytest.fixture
def run(scan, project):
    """Without --target."""
    return lambda command, *words: diffmend(command, "--patches", project.patches, *words)


@pytest.fixture
def several(scan):
    for name in ("old/copy.py", "fork/examples/train.py"):
        scan.write(name, STOCK)
    return scan


# Impact


def test_reports_are_ordered_by_impact(scan, run):
    scan.patch("order", "swapped", "ordered", "silent", "Impact: preview")
    scan.patch("saving", "unsaved", "saved", "silent", "Impact: Model")
    findings = scan.json()["scripts"][0]["findings"]
    assert [(each["impact"], each["severity"]) for each in findings] == [
        ("model", "silent"),
        ("crash", "crash"),
        ("preview", "silent"),
    ]
    assert [line.split()[1] for line in run("status").out.splitlines()[1:]] == ["model", "crash", "preview"]


@pytest.mark.parametrize(
    ("order", "command", "advice"),
    [
        ("model", "--with_prior -b 2", "Mend the script and train again."),
        ("recipe", "--with_prior", "The model is usable, but is not the one that was asked for."),
        ("recipe", "--with_prior -b 2", "Mend the script before you start the run."),
        ("cost", "--with_prior", "The model is sound."),
        ("cost", "--with_prior -b 2", "Mend the script before you start the run."),
        ("cost", "--with_prior -b $N", "If this run meets size, mend the script before you start the run. If not, the model is sound."),
    ],
)  # fmt: skip
def test_a_commands_report_ends_with_advice(scan, order, command, advice):
    scan.patch("order", "swapped", "ordered", "silent", f"Impact: {order}", "When: with_prior")
    assert scan("--", f"python mine.py {command}").out.splitlines()[-1] == advice


@pytest.mark.parametrize(
    ("order", "when", "advice"),
    [
        ("model", "with_prior", "A run from before the fixes met order, so train again."),
        ("model", 'maybe("it rains")', "If a run from before the fixes met order, train again."),
        ("cost", "with_prior", "No known fault calls for training again."),
    ],
)
def test_a_fix_does_not_clear_the_runs_that_were_made_before_it(scan, order, when, advice):
    scan.patch("order", "swapped", "ordered", "silent", f"Impact: {order}", f"When: {when}")
    assert scan("--fix", "--", "python mine.py --with_prior -b 2").out.splitlines()[-1] == advice


@pytest.mark.parametrize("options", [["--skip", "order"], ["--only", "size", "saving"]])
def test_the_advice_says_what_was_left_out(scan, options):
    (command,) = scan.json(*options, "--", "python mine.py --with_prior")["commands"]
    assert command["advice"].endswith("again. That leaves out 1 fault that you skip or ignore.")


def test_a_finding_says_only_what_is_true_of_this_run(scan):
    conditions = ["When: with_prior  # Rows are swapped.", "When: prompt  # Prompts are swapped.", "When: ranks > 1"]
    scan.patch("order", "swapped", "ordered", "silent", *conditions)
    for flags, message in {"--with_prior": "Rows are swapped.", "--prompt a": "Prompts are swapped."}.items():
        (finding,) = scan.json("--", f"python mine.py {flags}")["scripts"][0]["findings"]
        assert finding["message"] == message


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("not prompt and batch_size != 1", "--prompt is not set and --batch_size is not 1"),
        ('prompt == None or not "a" in prompt', "--prompt is not set or --prompt does not contain a"),
        ('with_prior and (has("Painter") or prompt)', "--with_prior is set"),
        ('prompt and (ranks > 1 or maybe("it rains"))', "--prompt is set and (the number of processes is above 1 or it rains)"),
    ],
)  # fmt: skip
def test_without_a_command_a_finding_names_its_flags(scan, condition, words):
    scan.patch("order", "swapped", "ordered", "silent", f"When: {condition}")
    assert f"The order is wrong. A run meets it if {words}. [order]" in scan().out


def test_apply_shows_reported_faults_first(scan, run):
    scan.patch("size", "short", "long", "crash", "Report: https://example.invalid/1")
    assert run("apply", "--file", "mine.py").out.splitlines()[1].split()[:3] == ["applied", "crash", "size"]


def test_an_unknown_impact_is_refused(scan):
    scan.patch("order", "swapped", "ordered", "silent", "Impact: bad")
    scan().refused(2, "'Impact:' is model or recipe or crash or preview or cost, not 'bad'")


# Finding the target


def test_one_revert_undoes_a_whole_fix(several, run, project):
    before = project.contents()
    run("scan", "--fix")
    project.edit("old/copy.py", "import argparse", "import argparse, mine")
    ran = run("revert", ".")
    project.edit("old/copy.py", "import argparse, mine", "import argparse")
    assert (ran.status, ran.out.count("Reverted order, saving, size"), project.contents()) == (0, 3, before)
    assert run("revert", ".").out == "Nothing to revert.\n"


def test_revert_takes_single_files_and_patches(several, run):
    run("scan", "--fix")
    results = json.loads(run("revert", "mine.py", "fork", "--only", "size", "--json").out)["results"]
    assert [each["reverted"] for each in results] == [["size"], ["size"]]
    assert several.faults() == ["size", "size"]
    run("revert", "fork/examples").refused(2, "was patched as a part of")
    run("revert", ".", "--only", "sise").refused(2, "did you mean 'size'?")
    run("revert", ".", "--file", "mine.py").refused(2, "leave one out")


@pytest.mark.parametrize("words", [["scan", "--diff"], ["diff"], ["diff", "."]])
def test_a_diff_previews_the_whole_fix(several, run, project, words):
    before = project.contents()
    diff = run(*words).out
    assert project.contents() == before
    git(project.tree, "apply", input=diff.encode())
    assert (several.faults(), len(several.files())) == ([], 3)


def test_the_diff_of_a_command_holds_just_its_fixes(scan):
    ran = scan("--diff", "--", "python mine.py -b 2")
    assert (ran.status, "rows.long" in ran.out, "rows.ordered" in ran.out) == (1, True, False)
    scan("--diff", "--fix").refused(2, "choose one")


@pytest.mark.parametrize("words", [["--file", "mine.py"], ["--checkout", "fork"]])
def test_a_file_or_a_checkout_tells_its_target(several, run, words):
    assert json.loads(run("status", "--json", *words).out)["target"] == "demo"
    assert (run("apply", *words).status, run("revert", *words).out[:8]) == (0, "Reverted")


def test_status_of_a_folder(several, run):
    results = json.loads(run("status", "--json").out)["results"]
    assert [{patch["state"] for patch in each["patches"]} for each in results] == [{"pending"}] * 3
    several.write("empty/a.py", "")
    run("status", "empty").refused(2, "found no script that diffmend knows")


# Comments and settings


@pytest.mark.parametrize("comment", ["# diffmend: ignore[order]", "#Diffmend:IGNORE[ saving,Order ]  # ours"])
def test_a_comment_silences_a_finding_and_keeps_its_fix_out(scan, run, project, comment):
    scan.write("mine.py", STOCK.replace("rows.swapped)", f"rows.swapped)  {comment}"))
    assert "order" not in scan.faults()
    assert (scan("--fix").status, run("apply", "--file", "mine.py").status) == (0, 0)
    assert ("rows.swapped" in project.read("mine.py"), "rows.long" in project.read("mine.py")) == (True, True)
    assert "that you skip or ignore" in scan().out


def test_an_ignored_fix_holds_back_those_that_require_it(scan, project):
    scan.patch("size", "short", "long", "crash", "Requires: order")
    scan.write("mine.py", STOCK.replace("rows.swapped)", "rows.mixed)  # diffmend: ignore[order]"))
    assert scan.json("--fix", "--strict")["fixed"] == [{"file": "mine.py", "patches": ["saving"]}]
    assert scan.faults() == ["size"]


def test_a_comment_with_a_wrong_name_silences_nothing(scan):
    scan.write("mine.py", STOCK + "# diffmend: ignore[ordre]\n")
    assert ("order" in scan.faults(), "did you mean 'order'?" in scan().err) == (True, True)


@pytest.mark.parametrize(
    "text",
    [
        "[diffmend]\nskip = order\nwith = size\nexclude = old, fork/examples/*.py\n",
        "\ufeff[Diffmend]\r\n\r\nSKIP: order  # ours\r\nWith=size\r\nexclude =\r\n  ./old/\r\n  fork\r\n",
    ],
)
def test_a_project_keeps_its_options_in_a_file(several, run, project, monkeypatch, text):
    several.patch("size", "short", "long", "crash", "Optional: yes")
    several.write("diffmend.ini", text.encode())
    assert (several.files(), several.faults()) == (["mine.py"], ["saving", "size"])
    assert several.faults("--only", "order") == ["order"]
    monkeypatch.chdir(project.patches)
    assert several.faults(project.tree) == ["saving", "size"]
    assert run("apply", "--file", project.tree / "mine.py").status == 0
    assert "rows.swapped" in project.read("mine.py")


def test_an_excluded_script_is_left_alone_whatever_starts_it(scan, project):
    scan.write("diffmend.ini", "[diffmend]\nexclude = mine.py\n")
    scan.write("train.sh", "python mine.py -b 2\n")
    assert scan.unchecked("--fix", "train.sh") == {"train.sh": "line 1: diffmend.ini excludes mine.py"}
    assert "diffmend.ini excludes mine.py" in scan("--fix", "mine.py").err
    assert scan.json("--fix")["commands"] == []
    assert project.read("mine.py") == STOCK


def test_settings_do_not_keep_a_fix_from_being_reverted_nor_stop_another_target(scan, run, project):
    scan("--fix")
    scan.write("diffmend.ini", "[diffmend]\nskip = order, prompt-order\n")
    assert scan().status == 0
    run("revert", ".")
    assert project.read("mine.py") == STOCK


def test_the_interpreter_of_the_settings_is_relative_to_their_file(scan, run):
    scan.write("diffmend.ini", "[diffmend]\npython = env/bin/python\n")
    ran = run("run", "--", "mine.py")
    assert (ran.status, "env/bin/python" in ran.err.replace("\\", "/")) == (2, True)


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"skip = order\n", "must start with the line [diffmend]"),
        (b"[difmend]\nskip = order\n", "did you mean 'diffmend'?"),
        (b"[diffmend]\nskipp = order\n", "did you mean 'skip'?"),
        (b"[diffmend]\nskip = ordre\n", "did you mean 'order'?"),
        (b"[diffmend]\nskip = order\nskip = size\n", "already exists"),
        ("[diffmend]\n".encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_wrong_settings_are_refused(scan, content, phrase):
    scan.write("diffmend.ini", content)
    scan("--fix").refused(2, "diffmend.ini", phrase)


class Terminal(io.StringIO):
    encoding = "utf-8"

    def isatty(self):
        return True


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(scan, project, monkeypatch, no_color, is_coloured):
    assert "\x1b" not in scan().out
    for name, value in {"NO_COLOR": no_color, "TERM": "xterm", "WT_SESSION": "1"}.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(sys, "stdout", Terminal())
    main(["scan", *project.target])
    assert ("mine.py:14:\x1b[1;31m silent:\x1b[0m" in sys.stdout.getvalue()) == is_coloured
    assert ("\x1b" in sys.stdout.getvalue()) == is_coloured


# explain


def test_explain_gives_the_whole_story():
    ran = diffmend("explain", "latent-cache")
    patch = (ROOT / "patches/diffusers/dreambooth/latent-cache.patch").read_text("utf-8")
    for phrase in ("Key the cache by the row's place", "issues/14430", "--script lora_flux --scenario cache"):
        assert (phrase in patch, phrase in ran.out) == (True, True)
    for phrase in ("train again", "--cache_latents is set and the number of processes is above 1", "\n  + from "):
        assert phrase in ran.out


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("[Prompt-Order]", "prompt-order"),
        ("diffusers/prompt-order", "prompt-order"),
        ("KeyError: 'text'", "assemble-text"),
        ('File "trainer.py", line 85\n    text = samples["text"]\nKeyError: \'text\'', "assemble-text"),
        ("RuntimeError: manual_seed expected a long, but got NoneType", "no-seed"),
        ("AttributeError: 'PyramidDiTForVideoGeneration' object has no attribute 'null_text_embeds'", "load-null"),
        ("black validation images", "float32-validation"),
        ("images, black validation", "float32-validation"),
        ("IsADirectoryError: [Errno 21] Is a directory: 'dog/.ipynb_checkpoints'", "stray-files"),
    ],
)
def test_explain_finds_a_fault_by_its_name_or_its_error(text, name):
    names = [patch["name"] for patch in json.loads(diffmend("explain", "--json", text).out)["patches"]]
    assert (name in names, len(names) <= 3) == (True, True)


def test_explain_says_when_it_knows_nothing():
    diffmend("explain", "prompt-ordre").refused(2, "did you mean 'prompt-order'?")
    diffmend("explain", "KeyError: 'banana'").refused(2, "no known fault shows that text")
