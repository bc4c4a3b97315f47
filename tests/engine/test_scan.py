"""`scan` finds copies of a made-up project's trainers, and the faults that they or one command meet."""

import json
import os
import shlex
import sys

import pytest

from tests.engine.project import POSIX_ONLY, block, contents, diffmend, git
from tests.engine.scanner import STOCK

OTHER_TRAINER = "loss.backward()\noptimizer.step()\n"
ALL = ["order", "saving", "size"]


def test_the_report_has_silent_faults_first_across_files(scan):
    scan.write("old/copy.py", "# mine\n" + STOCK.replace("swapped", "ordered"))
    assert scan() == (
        1,
        block("""
            mine.py: taken for examples/train.py of demo
            old/copy.py: taken for examples/train.py of demo

            mine.py:14: silent: The order is wrong. A run meets it if --with_prior is set. [order]
            mine.py:16: silent: The saving is wrong. A run meets it if the number of processes is above 1. [saving]
            old/copy.py:17: silent: The saving is wrong. A run meets it if the number of processes is above 1. [saving]
            mine.py:13: crash: The size is wrong. A run meets it if --batch_size is above 1. [size]
            old/copy.py:14: crash: The size is wrong. A run meets it if --batch_size is above 1. [size]

            Found 5 known faults in 2 scripts.
            --fix mends them, and `revert` undoes that. `explain NAME` tells more about each.
            For those that your own run meets: diffmend scan -- COMMAND
        """),
        "",
    )


def test_it_needs_no_target_writes_nothing_and_runs_nothing(scan, project, tmp_path):
    scan.write("mine.py", "open('ran', 'w')\n" + STOCK)
    before = contents(tmp_path)
    for words in ([], ["--", "python", "mine.py", "--with_prior"]):
        ran = diffmend("scan", "--patches", project.patches, *words)
        assert (ran.status, "[order]" in ran.out) == (1, True)
    assert contents(tmp_path) == before


def test_a_folder_without_scripts(scan):
    scan.write("mine.py", "print(1)\n")
    assert scan() == (0, "Found no script that diffmend can check in 1 Python file.\n", "")


def test_guards_and_optional_patches_are_no_faults(scan):
    scan.patch("size", "short", "long", "guard")
    scan.patch("order", "swapped", "ordered", "silent", "Optional: yes")
    assert scan.faults() == ["saving"]


def test_a_fault_whose_fix_does_not_fit_is_still_listed(scan):
    scan.write("mine.py", STOCK.replace("rows.swapped", "rows.mixed"))
    scan.patch("size", "short", "long", "crash", "Requires: order")
    findings = {each["patch"]: each for each in scan.json()["scripts"][0]["findings"]}
    assert {name: (each["certain"], each["fixable"]) for name, each in findings.items()} == {
        "order": (False, False),
        "saving": (True, True),
        "size": (True, False),
    }
    assert "the fix does not fit" in findings["order"]["message"]
    assert "it requires order" in findings["size"]["message"]


# Finding files


def test_what_git_ignores_is_skipped_unless_it_is_named(scan, project):
    for name in ("build/a.py", "new/old_b.py", "new/c.py", "old_tracked.py", "inner/d.py", "inner/e.py"):
        scan.write(name, STOCK)
    scan.write(".gitignore", "build/\nold_*\n")
    scan.write("inner/.gitignore", "d.py\n")
    git(project.tree, "init")
    git(project.tree, "add", "--force", "old_tracked.py")
    git(project.tree / "inner", "init")
    assert scan.files() == ["mine.py", "old_tracked.py", "inner/e.py", "new/c.py"]
    assert scan.files("new") == ["new/c.py"]
    assert scan.files("build", "new/old_b.py") == ["build/a.py", "new/old_b.py"]


@pytest.mark.parametrize("sign", ["pyvenv.cfg", "conda-meta/history"])
def test_an_environment_is_skipped_whatever_its_name(scan, sign):
    scan.write(f"tools/{sign}", "")
    for name in ("tools/bin/a.py", "lib/site-packages/b.py", "venv/c.py"):
        scan.write(name, STOCK)
    assert scan.files() == ["mine.py", "venv/c.py"]


def test_a_file_comes_once_and_needs_no_suffix_if_it_is_named(scan):
    scan.write("train", STOCK)
    assert scan.files(".", "mine.py", "train", "./mine.py") == ["mine.py", "train"]


@POSIX_ONLY
def test_links_and_pipes(scan, project, tmp_path):
    (tmp_path / "outside.py").write_text(STOCK)
    for name, aim in {"a.py": "mine.py", "dead.py": "nowhere.py", "loop": ".", "out.py": "../outside.py"}.items():
        (project.tree / name).symlink_to(aim)
    os.mkfifo(project.tree / "pipe.py")
    assert scan.files() == ["mine.py"]
    assert scan("--fix").err == "note: out.py is not checked, as it is a link out of the folder; name it to scan it\n"
    assert (tmp_path / "outside.py").read_text() == STOCK
    assert scan.faults("out.py") == ALL


@POSIX_ONLY
def test_a_name_cannot_add_lines_to_the_report(scan):
    name = "a\nb\x1b.py"
    scan.write(name, STOCK)
    line = scan(name).out.splitlines()[2]
    assert line == "a?b?.py:14: silent: The order is wrong. A run meets it if --with_prior is set. [order]"
    assert scan.files(name) == [name]


# What is not checked


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (OTHER_TRAINER, "it looks like a trainer"),
        ("grad = jax.value_and_grad(loss)\noptimizer.update(grad)\n", "it looks like a trainer"),
        (STOCK + "def (\n", "other.py:17: does not parse"),
        ("Painter(\n", "other.py:1: does not parse"),
        ("#" * 2**21 + "\n", "over the limit of 2 MiB"),
    ],
    ids=["trainer", "flax", "broken", "broken-module", "huge"],
)
def test_what_cannot_be_checked_is_named_and_stops_nothing(scan, text, reason):
    scan.write("other.py", text)
    assert scan.files() == ["mine.py"]
    assert reason in scan.unchecked()["other.py"]
    alone = scan("other.py")
    assert (alone.status, "other.py: not checked: " in alone.out, "no known fault" in alone.out) == (0, True, False)


def test_a_broken_script_under_its_own_name(scan):
    scan.write("examples/train.py", STOCK + "def (\n")
    for words in (["examples"], ["--", "python", "examples/train.py"]):
        assert scan.files(*words) == []
        assert "does not parse" in scan.unchecked(*words)["examples/train.py"]


@pytest.mark.skipif(os.name != "posix" or os.geteuid() == 0, reason="needs a user whom modes keep out")
def test_what_cannot_be_read_is_named(scan):
    scan.write("secret.py", STOCK).chmod(0)
    folder = scan.write("closed/a.py", STOCK).parent
    folder.chmod(0)
    ran = scan()
    folder.chmod(0o700)
    assert "secret.py: not checked: cannot be read" in ran.out
    assert "closed" in ran.err


def test_a_damaged_record_concerns_its_own_folder_alone(scan):
    scan.write("old/copy.py", STOCK)
    scan.write("old/.diffmend/record.json", "{")
    assert scan.files() == ["mine.py"]
    assert "is damaged" in scan.unchecked()["old/copy.py"]


def test_the_script_of_a_command_is_never_passed_over(scan):
    scan.write("start.py", "import mine\n")
    assert "use --as" in scan.unchecked("--", "python", "start.py")["start.py"]


# --fix


@pytest.mark.parametrize("name", ["mine.py", "-a b.py", "fork/examples/train.py"])
@pytest.mark.skipif(os.name != "posix", reason="reads the command as a POSIX shell does")
def test_fix_and_the_command_that_undoes_it(scan, project, name):
    scan.write(name, STOCK)
    before = project.contents()
    ran = scan("--fix", f"./{name}")
    assert (ran.status, f"{name}: fixed order, saving, size\n" in ran.out) == (0, True)
    assert "rows.ordered" in project.read(name)
    assert (scan.files(f"./{name}"), scan.faults(f"./{name}")) == ([name], [])
    assert diffmend(*shlex.split(ran.out.partition("To take the fixes out: diffmend")[2])).status == 0
    assert project.contents() == before


@pytest.mark.parametrize(
    ("command", "patches"),
    [
        ("python mine.py --with_prior", ["order"]),
        ("accelerate launch mine.py", ["saving"]),  # it may run on several ranks
        ("torchrun --nproc_per_node 2 mine.py -b 2 --with_prior", ALL),
    ],
)
def test_fix_applies_what_the_command_meets_or_may_meet(scan, command, patches):
    assert scan.json("--fix", "--", command)["fixed"] == [{"file": "mine.py", "patches": patches}]
    assert (scan.met(command), sorted(scan.faults())) == ([], [name for name in ALL if name not in patches])


def test_fix_leaves_a_script_alone_whose_command_meets_nothing(scan, project):
    before = project.contents()
    ran = scan("--fix", "--", "python", "mine.py")
    assert (ran.status, project.contents()) == (0, before)
    assert "Left as it is: 3 faults that only other commands meet." in ran.out


def test_fix_for_a_command_brings_what_its_fixes_require(scan):
    scan.patch("order", "swapped", "ordered", "silent", "When: with_prior", "Requires: size")
    assert scan.json("--fix", "--", "python mine.py --with_prior")["fixed"][0]["patches"] == ["order", "size"]


def test_fix_for_a_command_upgrades_a_fix_that_is_in(scan, project):
    scan("--fix")
    scan.patch("size", "short", "longer", "crash", "When: batch_size > 1")
    assert scan.json("--fix", "--", "python mine.py")["fixed"][0]["patches"] == ["size"]
    assert "rows.longer" in project.read("mine.py")


def test_strict_writes_no_script_if_one_has_a_conflict(scan, project):
    scan.write("other.py", STOCK.replace("rows.swapped", "rows.mine"))
    before = project.contents()
    scan("--fix", "--strict").refused(1, "nothing was changed")
    assert project.contents() == before
    assert scan("--fix", "--strict", "--", "python other.py -b 2").status == 0
    assert scan("--fix", "--strict", "--skip", "order").status == 0
    assert "model.saved" in project.read("mine.py")


def test_strict_needs_fix(scan):
    scan("--strict").refused(2, "give both")


def test_fix_names_a_file_that_it_changes_for_a_requirement(scan, project):
    scan.write("examples/train.py", STOCK)
    scan.write("data.py", "rows.load()\n")
    project.patch("data", "@@ data.py @@\n- $x.load()\n+ $x.load(1)\n")
    scan.patch("size", "short", "long", "crash", "Requires: data")
    assert {"file": "data.py", "patches": ["data"]} in scan.json("--fix", "examples")["fixed"]


def test_what_is_left_after_fix_has_the_lines_of_the_patched_file(scan, project):
    project.patch("above", "@@ imports examples/train.py @@\n+ import os\n")
    ran = scan("--fix", "--skip", "size")
    assert (ran.status, "[size]" in ran.out) == (0, False)
    (finding,) = scan.json()["scripts"][0]["findings"]
    assert "rows.short" in project.read("mine.py").splitlines()[finding["line"] - 1]


def test_a_conflict_is_left_by_fix_and_sets_the_status(scan):
    scan.write("mine.py", STOCK.replace("rows.swapped", "rows.mixed"))
    assert scan("--fix").status == 1
    assert scan.faults() == ["order?"]


@POSIX_ONLY
def test_a_read_only_script_does_not_hide_what_was_fixed(scan):
    scan.write("other.py", STOCK).chmod(0o444)
    ran = scan("--fix")
    ran.refused(2, "other.py is read-only")
    assert "mine.py: fixed" in ran.out
    assert "other.py:14: silent" in ran.out


@pytest.mark.parametrize(("pattern", "left"), [("order,size", ["saving"]), ("s*", ["order"]), ("topic", [])])
def test_skip_takes_names_globs_and_topics(scan, pattern, left):
    assert scan.faults("--skip", pattern) == left


def test_a_skipped_fix_that_another_requires_is_neither_listed_nor_applied(scan, project):
    scan.patch("size", "short", "long", "crash", "Requires: order")
    assert scan.faults("--skip", "order") == ["saving", "size"]
    scan("--fix", "--skip", "order").refused(2, "skip these too: size")
    assert project.read("mine.py") == STOCK


# JSON and SARIF


def test_json_has_paths_from_the_current_folder(scan, project, monkeypatch):
    scan.write("other.py", OTHER_TRAINER)
    monkeypatch.chdir(project.patches)
    ran = scan("--json", project.tree, "--skip", "s*")
    finding = {"patch": "order", "severity": "silent", "impact": "", "line": 14}
    finding["message"] = "The order is wrong. A run meets it if --with_prior is set."
    script = {"file": "../tree/mine.py", "target": "demo", "origin": "examples/train.py"}
    assert ran.status == 1
    assert json.loads(ran.out) == {
        "scripts": [{**script, "findings": [{**finding, "certain": True, "fixable": True}]}],
        "commands": [],
        "unchecked": [
            {
                "file": "../tree/other.py",
                "reason": "it looks like a trainer, but like none that diffmend knows; only the general rules looked at it",
            }
        ],
    }


def test_sarif(scan):
    scan.write("a dir/é #1.py", STOCK)
    scan.patch("order", "swapped", "ordered", "silent", "Harm: See [it](x) {0}.", "When: with_prior")
    ran = scan("--sarif", "--", "accelerate", "launch", "a dir/é #1.py", "--with_prior")
    (run,) = json.loads(ran.out)["runs"]
    first = run["results"][0]
    assert ran.status == 1
    assert [(each["ruleId"], each["level"]) for each in run["results"]] == [
        ("demo/order", "error"),
        ("demo/saving", "warning"),
    ]
    assert [rule["id"] for rule in run["tool"]["driver"]["rules"]] == ["demo/order", "demo/saving"]
    for rule in run["tool"]["driver"]["rules"]:
        assert all("is wrong" in rule[key]["text"] for key in ("shortDescription", "fullDescription", "help"))
    assert first["message"]["text"].endswith(r"See \[it\](x) {{0}}.")
    assert first["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "a%20dir/%C3%A9%20%231.py"},
        "region": {"startLine": 14},
    }


def test_sarif_names_what_was_not_checked(scan):
    scan.write("mine.py", OTHER_TRAINER)
    (run,) = json.loads(scan("--sarif").out)["runs"]
    (note,) = run["invocations"][0]["toolExecutionNotifications"]
    assert (run["results"], note["message"]["text"].partition(":")[0]) == ([], "Not checked")


# Commands


@pytest.mark.parametrize(
    ("launcher", "faults"),
    [
        ("", []),
        ("CUDA_VISIBLE_DEVICES=0,1 /usr/bin/python3.11 -u", []),
        ("WORLD_SIZE=2 python", ["saving?"]),
        ("srun python", ["saving?"]),
        ("torchrun --standalone", []),
        ("torchrun --nproc_per_node 2", ["saving"]),
        ("torchrun --nproc-per-node=2", ["saving"]),
        ("torchrun --nproc_per 2", ["saving"]),
        ("torchrun --nnodes 2 --node_rank 0", ["saving"]),
        ("torchrun --nproc_per_node gpu", ["saving?"]),
        ("python -m torch.distributed.run --nproc_per_node 4", ["saving"]),
        ("accelerate launch", ["saving?"]),
        ("accelerate launch --num_processes 1", []),
        ("accelerate launch --num-processes=8", ["saving"]),
        ("accelerate launch --num_processes $GPUS", ["saving?"]),
        ("accelerate launch --multi_gpu", ["saving"]),
        ("accelerate launch --config_file two.yaml", ["saving"]),
        ("accelerate launch --config_file two.yaml --num_processes 1", []),
        ("accelerate launch --config_file elsewhere.yaml", ["saving?"]),
    ],
)
def test_the_launcher_gives_the_number_of_ranks(scan, launcher, faults):
    scan.write("two.yaml", "mixed_precision: 'no'\nnum_processes: 2\n")
    assert scan.met(f"{launcher} mine.py") == faults


@pytest.mark.parametrize(
    ("command", "faults"),
    [
        ("python mine.py", []),
        ("python mine.py --mixed_precision fp16", ["order"]),
        ("python mine.py --mixed_precision $PRECISION", ["order?"]),
        ("accelerate launch mine.py", ["order?"]),
        ("accelerate launch --mixed_precision=bf16 mine.py", ["order"]),
        ("accelerate launch --mixed_precision=bf16 mine.py --mixed_precision no", []),
    ],
)
def test_the_precision_is_the_scripts_or_else_the_launchers(scan, command, faults):
    scan.patch("order", "swapped", "ordered", "silent", 'When: mixed_precision != "no"')
    assert scan.faults("--skip", "s*", "--", command) == faults


@pytest.mark.parametrize(
    ("flags", "faults"),
    [
        ("--with_prior --batch_size 2", ["order", "size"]),
        ("--batch_size=2", ["size"]),
        ("--with --batch_s 2", ["order", "size"]),
        ("-b2", ["size"]),
        ("--batch_size 2 --batch_size 1", []),
        ("--prompt=--with_prior", []),
        ("--prompt other.py --with_prior", ["order"]),
        ("--batch_size $BATCH", ["size?"]),
        ("--with_prior $MORE", ["order", "size?"]),
        ("&& python next.py --with_prior", []),
    ],
)
def test_flags_are_read_as_argparse_does(scan, flags, faults):
    assert scan.met(f"python mine.py {flags}") == faults


SIZE, PRIOR, PARSED = "type=int, default=1", '"--with_prior", action="store_true"', "args = parser.parse_args()\n"


@pytest.mark.parametrize(
    ("old", "new", "flags", "faults"),
    [
        (SIZE, "type=int, default=4", "", ["size"]),
        (SIZE, "type=int, default='4'", "", ["size"]),
        (SIZE, "type=int, default=SIZE", "", ["size?"]),
        (SIZE, "type=int, default=SIZE", "-b 1", []),
        (SIZE, "type=positive, default=1", "-b 1", ["size?"]),
        (SIZE, "action=Sizes", "-b 1", ["size?"]),
        (PRIOR, '"--no_prior", dest="with_prior", action="store_false"', "", ["order"]),
        (PRIOR, '"--with_prior", type=bool, default=False', "--with_prior False", ["order"]),
        ("ArgumentParser()", "ArgumentParser(allow_abbrev=False)", "--with", []),
        (PARSED, "parser.set_defaults(batch_size=2)\n" + PARSED, "", ["size"]),
        (PARSED, "args = parser.parse_args(['-b', '2'])\n", "", ["order?", "size?"]),
        (PARSED, PARSED + "setattr(args, *setting)\n", "", ["order?", "size?"]),
        (PARSED, PARSED + "args.batch_size *= 2\n", "", ["size?"]),
        (PARSED, PARSED + "if big:\n    args.with_prior = True\n", "", ["order?"]),
        (PARSED, PARSED + "if big:\n    args.with_prior = True\n", "--with_prior", ["order"]),
    ],
)
def test_defaults_are_those_of_the_copy(scan, old, new, flags, faults):
    assert old in STOCK
    scan.write("mine.py", STOCK.replace(old, new))
    assert scan.met(f"python mine.py {flags}") == faults


@pytest.mark.skipif(sys.version_info < (3, 9), reason="Python 3.8 has no such action")
def test_a_flag_with_its_negation(scan):
    scan.write("mine.py", STOCK.replace('"store_true"', "argparse.BooleanOptionalAction, default=True"))
    assert (scan.met("python mine.py"), scan.met("python mine.py --no-with_prior")) == (["order"], [])


def test_a_flag_that_the_script_only_rewrites_stays_as_given(scan):
    scan.patch("order", "swapped", "ordered", "silent", "When: prompt")
    scan.write("mine.py", STOCK + "if args.prompt:\n    args.prompt = args.prompt.strip()\n")
    assert (scan.met("python mine.py"), scan.met("python mine.py --prompt a")) == ([], ["order"])


def test_a_rewritten_flag_has_unknown_words(scan):
    scan.patch("order", "swapped", "ordered", "silent", 'When: prompt == "a"')
    scan.write("mine.py", STOCK + "if args.prompt:\n    args.prompt = args.prompt.strip()\n")
    assert scan.met("python mine.py --prompt a") == ["order?"]


def test_a_flag_that_is_off_sets_no_other(scan):
    scan.patch("order", "swapped", "ordered", "silent", "When: prompt")
    scan.write("mine.py", STOCK + "if args.with_prior:\n    args.prompt = guess()\n")
    assert (scan.met("python mine.py"), scan.met("python mine.py --with_prior")) == ([], ["order?"])


def test_a_flag_that_gets_the_same_value_from_another_stays_known(scan):
    scan.patch("order", "swapped", "ordered", "silent", "When: prompt")
    copied = STOCK + 'parser.add_argument("--title")\nargs.prompt = args.title\n'
    scan.write("mine.py", copied)
    assert (scan.met("python mine.py"), scan.met("python mine.py --title a")) == ([], ["order?"])
    scan.write("mine.py", copied + "args.title = guess()\n")
    assert scan.met("python mine.py") == ["order?"]


@pytest.mark.parametrize("head", ["if args.prompt:", "if not args.prompt:\n    pass\nelse:"])
def test_a_flag_that_the_script_may_withdraw_counts_as_given(scan, head):
    scan.patch("order", "swapped", "ordered", "silent", "When: prompt")
    scan.write("mine.py", STOCK + f"{head}\n    if missing():\n        args.prompt = None\n")
    assert (scan.met("python mine.py"), scan.met("python mine.py --prompt a")) == ([], ["order"])


@pytest.mark.parametrize(("steps", "met"), [("1", ["order"]), ("4", []), ("auto", ["order?"])])
def test_deepspeeds_accumulation_is_read_from_the_launchers_configuration(scan, steps, met):
    clause = "DeepSpeed's config has another number of accumulation steps than the flag"
    scan.patch("order", "swapped", "ordered", "silent", f'When: maybe("{clause}")')
    scan.write(
        "mine.py",
        STOCK.replace("args = ", 'parser.add_argument("--gradient_accumulation_steps", type=int)\nargs = ', 1),
    )
    scan.write(
        "ds.yaml",
        f"distributed_type: DEEPSPEED\nnum_processes: 1\ndeepspeed_config:\n  gradient_accumulation_steps: {steps}\n",
    )
    assert scan.met("accelerate launch --config_file ds.yaml mine.py --gradient_accumulation_steps 4") == met


def test_may_says_what_it_depends_on(scan):
    scan.patch("order", "swapped", "ordered", "silent", 'When: with_prior and ranks > 1 and maybe("a row is blank")')
    scan.write("mine.py", STOCK + "args.with_prior = guess()\n")
    ran = scan("--", "accelerate", "launch", "mine.py")
    causes = "what the script sets --with_prior to and the number of processes and whether a row is blank"
    assert f"This run may meet it, depending on {causes}. [order]" in ran.out
    assert (ran.status, "This command meets no known fault for certain, and may meet 2." in ran.out) == (1, True)


def test_a_command_that_meets_nothing_and_a_flag_that_the_script_lacks(scan):
    ran = scan("--", "python", "mine.py", "--with_proir=1")
    summary, coverage, advice = ran.out.splitlines()[-3:]
    assert (ran.status, summary) == (0, "This command meets no known fault.")
    assert coverage.startswith("Looked for 3 known faults. That leaves out your own edits")
    assert advice == "No known fault calls for training again."
    assert "mine.py declares no --with_proir," in ran.err


def test_a_command_pasted_as_one_text(scan):
    assert scan.faults("--", "python mine.py \\\n--with_prior \\\r\n  --prompt 'a b' -b 2") == ["order", "size"]


def test_a_command_meets_the_faults_of_modules_but_not_of_other_programs(scan, project):
    scan.write("examples/train.py", STOCK)
    scan.write("data.py", "rows.load()\n")
    scan.write("extract.py", "parser = ArgumentParser()\nrows.load()\n")
    for name in ("data", "extract"):
        project.patch(name, f"@@ {name}.py @@\n- $x.load()\n+ $x.load(1)\n", 'When: script == "train.py"')
    assert scan.met("python examples/train.py") == ["data"]


def test_a_copy_that_is_checked_without_its_modules_says_so(scan, project):
    project.patch("data", "@@ data.py @@\n- $x.load()\n+ $x.load(1)\n")
    scan.patch("size", "short", "long", "crash", "Requires: data")
    assert "mine.py is checked alone, without data.py" in scan("--", "python", "mine.py").err


@pytest.mark.parametrize(
    ("words", "phrase"),
    [
        (["nowhere"], "there is no file or folder nowhere"),
        ([""], "a PATH is empty"),
        (["--json", "--sarif"], "choose one"),
        (["--only", "sise"], "did you mean 'size'?"),
        (["--skip", "sise"], "did you mean 'size'?"),
        (["--", "bash", "run.sh"], "there is no file run.sh"),
        (["--", "make", "train"], "a command with its script"),
        (["--diff", "--json"], "choose one"),
        (["--", ""], "a command with its script"),
        ([".", "--", "python", "mine.py"], "no PATH"),
        (["--", "python", "gone.py"], "there is no file or folder gone.py"),
        (["--", "python mine.py --prompt 'a"], "check its quotes"),
        (["--", "python mine.py --batch 2"], "mine.py would refuse this command: ambiguous option"),
        (["--", "python mine.py --batch_size"], "expected one argument"),
        (["--", "python mine.py --batch_size two"], "'two' is no int"),
        (["--", "python mine.py --batch_order sorted"], "'sorted' is none of fixed, random"),
        (["--", "torchrun --nnodes mine.py"], "the launcher would refuse"),
    ],
)
def test_a_wrong_call(scan, project, words, phrase):
    scan(*words).refused(2, phrase)
    scan("--fix", *words).refused(2, phrase)
    assert project.read("mine.py") == STOCK


def test_flags_are_followed_into_a_module_beside_the_script(scan):
    flags, _, rest = STOCK.partition("\n\n\n")
    scan.write("flags.py", f"{flags}\n")
    scan.write("mine.py", f"from flags import args\n\n\n{rest}")
    assert scan.met("python mine.py --with_prior") == ["order"]
    scan.write("flags.py", f"{flags}\nargs.with_prior = chance()\n")
    assert scan.met("python mine.py --with_prior") == ["order?"]
