"""`scan` finds the training commands in shell scripts, Slurm jobs and notebooks, and judges each without running it."""

import json
import shutil
import subprocess

import pytest

from diffmend.launches import launches_in
from tests.engine.project import POSIX_ONLY, block, contents
from tests.engine.scanner import STOCK

# Each ends in commands whose words the text settles.
SETTLED = {
    "variables": 'BS=2\nexport NAME="a b"\npython mine.py -b $BS --prompt "${NAME}s" $NAME \'$\'',
    "continued lines": "python \\\n  mine.py \\\n  -b 2\\\n3 # -b 1\n",
    "a hash inside a word": "python mine.py --prompt a#b '#c' # --with_prior",
    "quotes": """python mine.py "a \\"b\\" \\c" 'd "e"' f\\ g "" ''h""",
    "empty variables": 'A=\nB=" "\npython mine.py $A "$A" $B x${B}y',
    "flags in a variable": 'MORE="--with_prior  -b 2"\nMORE+=" -b 3"\npython mine.py $MORE',
    "arrays": 'ARGS=(\n --with_prior # why\n --prompt "a b"\n)\nARGS+=(-b 2)\npython mine.py "${ARGS[@]}" ${ARGS[1]}',
    "defaults": 'A=\nB=1\n: ${C:=3}\npython mine.py ${A:-2} ${B:-2} ${B:+--with_prior} ${A:+no} $C "${D:-a b}"',
    "a value that changes": "BS=1\npython mine.py -b $BS\nBS=2; python mine.py -b $BS",
    "chains": "mkdir -p out && BS=2 && python mine.py -b $BS | cat 2>&1 > /dev/null",
    "redirections": "python mine.py -b 2 >/dev/null 2>&1 --with_prior </dev/null",
    "a setting for one command": "BS=1\nBS=2 python mine.py -b $BS",
    "a function": 'train() {\n  local size=$1\n  python mine.py -b $size "$@"\n}\ntrain 2 --with_prior\ntrain 1',
    "a function's own variables": "BS=4\nf() { local BS=1; }\ng() { python mine.py -b $BS; }\nf; g; BS=2 g",
    "a computed export": "BS=1\nSETTING=BS=2\nexport \"$SETTING\"\nbash -c 'python mine.py -b $BS'",
    "set -a": "set -a\nBS=2\nbash -c 'python mine.py -b $BS'",
    "a subshell": "BS=1\n(BS=2; python mine.py -b $BS)\npython mine.py -b $BS",
    "eval": "CMD=\"python mine.py --prompt 'a b'\"\neval $CMD",
    "a command in a variable": 'RUN="python mine.py"\n$RUN -b 2',
    "another shell": "export BS=2\nbash -c 'python mine.py -b $BS'",
    "a here-document": "cat > /dev/null <<EOF\nit's -b 1\nEOF\npython mine.py -b 2",
    "branches that agree": "if [[ -n x && 1 < 2 ]]; then BS=2; else BS=2; fi\npython mine.py -b $BS",
}


@POSIX_ONLY
@pytest.mark.skipif(not shutil.which("bash"), reason="needs bash")
@pytest.mark.parametrize("case", SETTLED)
def test_the_words_are_those_that_bash_gives(scan, project, case):
    file = scan.write("train.sh", SETTLED[case].encode())
    recorder = "python() { printf '%s\\n' \"$@\" END >> words; }; export -f python; source train.sh"
    subprocess.run(["bash", "-c", recorder], check=True, env={"PATH": "/usr/bin:/bin"})
    found = []
    for launch in launches_in(file):
        found += [launch.command.script, *launch.command.flags, "END"]
    assert found == project.read("words").splitlines()


@pytest.mark.parametrize(
    ("text", "faults"),
    [
        ("python mine.py -b $BS", ["size?"]),
        ("python mine.py -b $(cat size)", ["size?"]),
        ("python mine.py -b $((2 * 2))", ["size?"]),
        ('python mine.py "$@"', ["order?", "size?"]),
        ("python mine.py -b ${SLURM_GPUS:-1}", ["size?"]),
        ("BS=1\nif [ -e big ]; then BS=2; fi\npython mine.py -b $BS", ["size?"]),
        ("BS=1\n[ -e big ] && BS=2\npython mine.py -b $BS", ["size?"]),
        ("BS=1\ncase $1 in\n  big|huge) BS=2;;\n  *) ;;\nesac\npython mine.py -b $BS", ["size?"]),
        ("BS=1\nfor run in a b; do python mine.py -b $BS; BS=2; done", ["size?"]),
        ("A=1; B=1\nwhile true; do python mine.py -b $A; A=$B; B=2; done", ["size?"]),
        ("for BS in 1 2; do python mine.py -b $BS; done", ["size?"]),
        ("BS=1\n((BS *= 2))\npython mine.py -b $BS", ["size?"]),
        ("BS=1\nfor ((i=0; i < BS; i++)); do python mine.py -b $BS; done", []),
        ("A=(1 1)\nA[0]=2\npython mine.py -b ${A[0]}", ["size?"]),
        ("BS=1\nread BS\npython mine.py -b $BS", ["size?"]),
        ("BS=1\nsource settings.sh\npython mine.py -b $BS", ["size?"]),
        ("BS=1\nexport $(xargs < run.env)\npython mine.py -b $BS", ["size?"]),
        ("source settings.sh\npython mine.py -b ${BS:-1}", ["size?"]),
        ("[ -e .env ] && export $(cat .env)\nbash -c 'python mine.py -b ${BS:-1}'", ["size?"]),
        ('BS=1\nfor a in "$@"; do declare "$a"; done\npython mine.py -b $BS', ["size?"]),
        ('BS=1\neval "$(conda shell.bash hook)"\npython mine.py -b $BS', []),
        ('eval "$LAUNCHER mine.py -b 2 --prompt profile"', ["saving?", "size"]),
        ("BS=1\nsource venv/bin/activate\npython mine.py -b $BS", []),
        ("if [ -e big ]; then\n python mine.py -b 2\nelse\n python mine.py --with_prior\nfi", ["order", "size"]),
        ("torchrun $DISTRIBUTED_ARGS mine.py", ["saving?"]),
        ("export PET_NPROC_PER_NODE=8\ntorchrun mine.py", ["saving"]),
        ("#SBATCH --gpus 2\nsrun python mine.py", ["saving?"]),
        ('srun --jobid $SLURM_JOB_ID bash -c "torchrun --nproc_per_node 2 mine.py -b 2"', ["saving", "size"]),
        ("python -m mine -b 2", ["size"]),
        ("cp mine.py old.py\necho python mine.py -b 2\npython mine.py", []),
    ],
)
def test_a_value_that_the_text_does_not_settle_gives_may(scan, text, faults):
    scan.write("train.sh", text.encode())
    assert (scan.faults("train.sh"), scan.unchecked("train.sh")) == (faults, {})


def test_an_unknown_text_under_eval_may_set_any_variable(scan):
    scan.write("train.sh", 'BS=1\neval "$(settings)"\npython mine.py -b $BS\n')
    assert scan.faults("train.sh") == ["size?"]


def test_the_report_of_a_launch_file(scan):
    scan.patch("order", "swapped", "ordered", "silent", "When: with_prior", "Impact: model")
    scan.write("train.sh", "#!/bin/sh\npython mine.py --with_prior -b $BS\n\npython mine.py -b 2\n")
    assert scan("train.sh") == (
        1,
        block("""
            mine.py: taken for examples/train.py of demo

            train.sh:2: starts mine.py
            Not resolved: $BS
            mine.py:14: model: The order is wrong. [order]
            mine.py:13: crash: The size is wrong. This run may meet it, depending on --batch_size. [size]

            This command meets 1 known fault, and may meet 1 more.
            Mend the script and train again.

            train.sh:4: starts mine.py
            mine.py:13: crash: The size is wrong. [size]

            This command meets 1 known fault.
            --fix mends them, and `revert` undoes that. `explain NAME` tells more about each.
            Mend the script before you start the run.
        """),
        "",
    )


@pytest.mark.parametrize(
    "words",
    [
        ["job.sbatch"],
        ["--", "bash", "job.sbatch"],
        ["--", "sbatch", "--gpus=1", "job.sbatch"],
        ["--", "./job"],
        ["job"],
        ["outer.sh"],
        ["--", "python prepare.py && python mine.py -b 2  # before: -b 1"],
    ],
)
def test_ways_to_name_a_command(scan, tmp_path, words):
    scan.write("job.sbatch", "touch ran\npython mine.py -b 2\n")
    scan.write("job", "#!/usr/bin/env bash\npython mine.py -b 2\n")
    scan.write("outer.sh", "bash job.sbatch\n")
    scan.write("prepare.py", "")
    before = contents(tmp_path)
    assert scan.faults(*words) == ["size"]
    assert contents(tmp_path) == before


def test_a_script_gets_the_arguments_and_variables_of_its_command(scan):
    scan.write("train.sh", 'python mine.py -b ${BS:-1} "$@"\n')
    assert scan.met("bash train.sh") == []
    assert scan.met("BS=2 bash train.sh --with_prior") == ["order", "size"]
    assert "$BS is taken at its default" in scan("--", "bash", "train.sh").err


@pytest.mark.parametrize(
    "text",
    [
        "python src/copy.py -b 2",
        "cd src && python copy.py -b 2",
        'cd "$(dirname "$0")/.."\npython src/copy.py -b 2',
        'HERE="$( cd "$( dirname "${BASH_SOURCE[0]}" )" && pwd )"\npython $HERE/../src/copy.py -b 2',
        "cd /elsewhere/project/src\npython copy.py -b 2",
        "python $PROJECT/src/copy.py -b 2",
    ],
)
def test_the_script_is_found_from_any_folder(scan, project, monkeypatch, text):
    scan.write("src/copy.py", STOCK)
    scan.write("scripts/train.sh", text.encode())
    monkeypatch.chdir(project.patches)
    file = project.tree / "scripts/train.sh"
    assert (scan.files(file), scan.faults(file)) == (["../tree/src/copy.py"], ["size"])


@pytest.mark.parametrize("saved", [lambda text: text.replace("\n", "\r\n"), lambda text: "\ufeff" + text])
def test_line_ends_and_a_byte_order_mark_change_nothing(scan, saved):
    scan.write("TRAIN.SH", saved("BS=2\npython mine.py \\\n  -b $BS \\\n  --with_prior\n").encode())
    assert scan.faults("TRAIN.SH") == ["order", "size"]


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (b"python mine.py --prompt 'a\n", "line 1: a ' is never closed"),
        (b"if true; then\npython mine.py\n", "`fi` is missing"),
        (b"python mine.py )\n", "`)` is out of place"),
        (b"echo hello\n", "no command in it starts a Python script"),
        (b"\npython gone.py\n", "line 2: there is no file or folder gone.py"),
        (b"torchrun $SCRIPT\n", "it is not clear which script"),
        (b"python mine.py --batch_size two\n", "'two' is no int"),
        (b"python other.py\n", "other.py: it is no script that diffmend knows"),
        (b'tmux new -d "torchrun mine.py -b 2"\n', "line 1: it hands a command to `tmux`"),
        (b'ssh gpu1 "cd run && python $SCRIPT"\n', "line 1: it hands a command to `ssh`"),
        (b"screen -dm bash other.sh\n", "line 1: it hands a command to `screen`"),
        (b"bash gone.sh\n", "there is no file gone.sh"),
        (b"bash <<END\npython mine.py\nEND\n", "a here-document starts Python"),
        (b"again() { again; }\nagain\n", "nested too deeply"),
        (b"A=x\n" + b"A=$A$A\n" * 40, "grows past the limit"),
        ("python mine.py\n".encode("utf-16"), "save it as UTF-8"),
        (b"#" * 2**20 + b"\n", "over the limit of 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_understood_is_named(scan, text, reason):
    scan.write("train.sh", text)
    scan.write("other.py", "")
    assert reason in scan.unchecked("train.sh")["train.sh"]
    assert "no known fault" not in scan("train.sh").out


def test_a_folder_says_what_each_command_meets_and_is_silent_of_other_shell_scripts(scan):
    scan.write("jobs/a.slurm", "python mine.py --with_prior -b $BS\n")
    scan.write("setup.sh", "python tool.py\npython gone.py\n")
    scan.write("tool.py", "")
    found = scan.json()
    (command,) = found["commands"]
    assert (command["file"], command["line"], command["unresolved"]) == ("jobs/a.slurm", 1, ["$BS"])
    assert [each["patch"] for each in command["findings"]] == ["order", "size"]
    assert (scan.faults(), found["unchecked"]) == (["order", "saving", "size"], [])
    assert "jobs/a.slurm:1: starts mine.py, and meets order; it may meet size. " in scan().out


def test_fix_applies_what_each_command_meets_to_its_own_script(scan):
    scan.write("copy.py", STOCK)
    scan.write("train.sh", "python mine.py -b 2\npython mine.py --with_prior\npython copy.py -b 2\n")
    fixed = scan.json("--fix", "train.sh")["fixed"]
    assert fixed == [{"file": "mine.py", "patches": ["order", "size"]}, {"file": "copy.py", "patches": ["size"]}]
    assert scan("train.sh").status == 0


@pytest.mark.parametrize(
    "text",
    [
        "export HF_TOKEN=SECRET99\npython mine.py -b $HF_TOKEN",
        "python mine.py --hub_token SECRET99 --batch_order SECRET99",
        "python mine.py -b $(login --password SECRET99)",
        "python mine.py -b ${PASSWORD:-SECRET99}",
        "T=SECRET99\npython mine.py --hub_token $T -b $T",
        "python https://me:SECRET99@example.invalid/mine.py",
        "WANDB_API_KEY=SECRET99 torchrun $SCRIPT",
    ],
)
@pytest.mark.parametrize("form", [[], ["--json"], ["--sarif"]])
def test_no_secret_of_a_launch_file_is_shown(scan, text, form):
    scan.write("train.sh", text.encode())
    ran = scan("train.sh", *form)
    assert (ran.status < 2, bool(ran.out)) == (True, True)
    assert "SECRET99" not in ran.out + ran.err


# Notebooks


def notebook(*cells):
    listed = [{"cell_type": "markdown", "source": ["!python mine.py --with_prior"]}]
    listed += [{"cell_type": "code", "source": cell.splitlines(keepends=True), "outputs": []} for cell in cells]
    return json.dumps({"nbformat": 4, "cells": listed}).encode()


@pytest.mark.parametrize(
    ("cells", "faults"),
    [
        (["!pip install -q torch", "!python mine.py \\\n  -b 2"], ["size"]),
        (['size = 2 #@param\nprompt = f"a {size}"', '!python mine.py -b {size} --prompt "$prompt"'], ["size"]),
        (["size = 1", "if big:\n    size = 2", "!python mine.py -b $size"], ["size?"]),
        (["size = 1", "!python mine.py -b {size * 2}"], ["size?"]),
        (["for size in (1, 2):\n    !python mine.py -b {size}"], ["size?"]),
        (["%env BS=2", "!python mine.py -b $BS"], ["size"]),
        (["import os\nos.environ['BS'] = '2'", "!python mine.py -b $BS"], ["size"]),
        (["!export BS=1", "!python mine.py -b $BS"], ["size?"]),
        (["%env BS=1", "os.environ.update(BS='2')", "!python mine.py -b $BS"], ["size?"]),
        (["size = 1", "from settings import *", "!python mine.py -b {size}"], ["size?"]),
        (["%time !python mine.py -b 2"], ["size"]),
        (["%cd src", "!python ../mine.py -b 2"], ["size"]),
        (["%%bash\nBS=2\npython mine.py -b $BS"], ["size"]),
        (["%run mine.py -b 2"], ["size"]),
        (["#!/usr/bin/env bash\n!accelerate launch --num_processes 2 /content/mine.py"], ["saving"]),
    ],
)
def test_a_notebook(scan, cells, faults):
    scan.write("src/empty", "")
    scan.write("colab.ipynb", notebook(*cells))
    found = scan.json("colab.ipynb")
    assert (scan.faults("colab.ipynb"), found["unchecked"]) == (faults, [])
    assert found["commands"][0]["cell"] == len(cells) + 1


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"{", "it is no notebook"),
        (notebook("loss.backward()"), "cell 2: it holds training code of its own"),
        (notebook("subprocess.run(['python', 'mine.py'])"), "cell 2: Python code puts its command together"),
        (notebook("!python mine.py 'a"), "is never closed"),
        (notebook("def (\n!python mine.py"), "does not parse"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_notebook_that_cannot_be_understood_is_named(scan, content, reason):
    scan.write("colab.ipynb", content)
    assert reason in scan.unchecked("colab.ipynb")["colab.ipynb"]


@pytest.mark.parametrize(
    ("before", "options", "faults"),
    [
        ("!cat one.yaml", "--config_file one.yaml", []),
        ("!echo 'num_processes: 4' >> ./one.yaml", "--config_file one.yaml", ["saving?"]),
        ("!sed -i s/NO/MULTI_GPU/ one.yaml", "--config_file=one.yaml", ["saving?"]),
        ("%%writefile one.yaml\nnum_processes: 4", "--config_file one.yaml", ["saving?"]),
        ("open('one.yaml', 'w').write(text)", "--config_file one.yaml", ["saving?"]),
        ("", "", []),
        ("!accelerate config default", "", ["saving?"]),
        ("write_basic_config()", "", ["saving?"]),
    ],
)
def test_a_configuration_that_the_launch_file_writes_is_unknown(scan, tmp_path, before, options, faults):
    for file in (scan.project.tree / "one.yaml", tmp_path / "hub/accelerate/default_config.yaml"):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("distributed_type: 'NO'\nnum_processes: 1\n")
    scan.write("colab.ipynb", notebook(before, f"!accelerate launch {options} mine.py"))
    assert scan.faults("colab.ipynb") == faults
