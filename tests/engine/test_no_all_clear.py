"""Where a command's text does not settle a run, `scan` keeps the finding as "may"."""

import pytest

from tests.engine.scanner import STOCK

PARSED = "args = parser.parse_args()\n"
IN_A_FUNCTION = "def read(words=None):\n    return parser.parse_args(words)\n"


@pytest.mark.parametrize(
    ("new", "flags"),
    [
        (PARSED + "vars(args).update(yaml.safe_load(text))\n", ""),
        (PARSED + "args.__dict__.update(settings)\n", ""),
        (PARSED + "vars(args)[name] = value\n", ""),
        (PARSED + "args = merged(args, settings)\n", ""),
        ("FLAGS = ['-b', '2']\nargs = parser.parse_args(FLAGS)\n", ""),
        ("args = parser.parse_args(args=FLAGS)\n", ""),
        ("args = parser.parse_args(namespace=loaded)\n", ""),
        ("sys.argv += FLAGS\n" + PARSED, ""),
        ("sys.argv.extend(FLAGS)\n" + PARSED, ""),
        (IN_A_FUNCTION + "args = read(FLAGS)\n", ""),
        ("parser.fromfile_prefix_chars = '@'\n" + PARSED, "@args.txt"),
        ("parser.add_argument('--config')\n" + PARSED, "--config run.yaml"),
        ("knobs = parser.parse_args()\nsetattr(knobs, name, value)\n", ""),
    ],
)
def test_flags_that_may_come_from_elsewhere(scan, new, flags):
    scan.write("mine.py", STOCK.replace(PARSED, new))
    assert scan.met(f"python mine.py {flags}") == ["order?", "size?"]
    assert "may set any flag" in scan("--", f"python mine.py {flags}").err


@pytest.mark.parametrize(
    "new",
    [
        IN_A_FUNCTION + "args = read()\n",
        "args = parser.parse_args(sys.argv[1:])\n",
        PARSED + "log(vars(args))\nconfig = LoraConfig(rank=4)\nconfig.update(vars(args))\n",
        PARSED + "args = copy.deepcopy(args)\n",
        "parser.add_argument('--config')\nparser.fromfile_prefix_chars = '@'\n" + PARSED,
    ],
)
def test_a_script_that_takes_its_flags_from_the_command_alone(scan, new):
    scan.write("mine.py", STOCK.replace(PARSED, new))
    assert (scan.met("python mine.py"), scan.met("python mine.py -b 2")) == ([], ["size"])


def test_what_a_local_is_called_does_not_matter(scan):
    scan.patch("order", "swapped", "ordered", "silent", 'When: has("2 * $_.batch_size")')
    scan.write("mine.py", STOCK.replace("args =", "knobs =") + "knobs.batch_size = 2 * knobs.batch_size\n")
    assert scan.met("python mine.py") == ["order", "size?"]


def test_a_default_that_is_filled_in_leaves_a_given_flag_alone(scan):
    scan.patch("order", "swapped", "ordered", "silent", 'When: prompt == "a"')
    scan.write("mine.py", STOCK + "if args.prompt is None:\n    args.prompt = guess()\n")
    answers = [scan.met(f"python mine.py {flags}") for flags in ("", "--prompt a", "--prompt b")]
    assert answers == [["order?"], ["order"], []]


@pytest.mark.parametrize(
    ("launcher", "faults"),
    [
        ("torchrun $ARGS", ["saving?"]),
        ("torchrun --standalone $ARGS", ["saving?"]),
        ("torchrun --master_port $PORT", []),
        ("torchrun --nnodes 1:4", ["saving?"]),
        ("accelerate launch --num_processes 1 $ARGS", ["saving?"]),
        ("accelerate launch --num_processes 2 --config_file elsewhere.yaml", ["saving?"]),
        ("$LAUNCHER", ["saving?"]),
    ],
)
def test_a_launcher_whose_options_are_hidden(scan, launcher, faults):
    assert scan.met(f"{launcher} mine.py") == faults


def test_accelerates_default_configuration_is_read_and_named(scan, tmp_path):
    file = tmp_path / "hub/accelerate/default_config.yaml"
    file.parent.mkdir(parents=True)
    file.write_text("distributed_type: MULTI_GPU\nnum_processes: 2\n")
    assert scan.met("accelerate launch mine.py") == ["saving"]
    assert "default_config.yaml; for another machine's" in scan("--", "accelerate launch mine.py").err


@pytest.mark.parametrize("imported", ["import data", "from data import rows", "from tools import data", "import via"])
def test_code_that_moved_to_a_module_beside_the_script(scan, imported):
    scan.patch("order", "swapped", "ordered", "silent", "When: with_prior", "Feature: .swapped swapping")
    scan.write("mine.py", f"{imported}\n" + STOCK.replace("rows.swapped", "rows"))
    assert scan.met("python mine.py --with_prior") == []
    scan.write("via.py", "import data\n")
    for name in ("data.py", "tools/data.py"):
        scan.write(name, "rows = load().swapped\n")
    (finding,) = scan.json("--", "python mine.py --with_prior")["scripts"][0]["findings"]
    assert (finding["certain"], finding["fixable"], "in data.py" in finding["message"]) == (False, False, True)
    assert scan.met("python mine.py") == []


@pytest.mark.parametrize("words", [["mine.py"], ["--", "python", "mine.py"], ["."]])
@pytest.mark.parametrize(("audited", "is_clear"), [("*.py", True), ("another.py", False)])
def test_a_script_that_is_not_audited(scan, project, words, audited, is_clear):
    target = project.patches / "demo/target.txt"
    target.write_text(f"Audit: stand_in {audited}\n{target.read_text()}")
    scan.write("mine.py", STOCK)
    scan.write("train.sh", "python mine.py")
    scan("mine.py", "--fix")
    out = scan(*words).out
    assert ("no known fault" in out.lower(), "which is not audited" in out) == (is_clear, not is_clear)
