"""Edits that an owner may have made to a working Pyramid-Flow. Each ends in a conflict, or works as it did before."""

import json
import shutil

import pytest

from tests.engine.project import diffmend
from tests.upstream.pyramid_flow import watching
from tests.upstream.pyramid_flow.workspace import ENTRY, EXTRACTOR, LATENT_EXTRACTOR

pytestmark = pytest.mark.target("pyramid-flow")
UTILS, LOOP, DATASET = "trainer_misc/utils.py", "trainer_misc/fsdp_trainer.py", "dataset/dataset_cls.py"
PIPELINE = "pyramid_dit/pyramid_dit_for_video_gen_pipeline.py"


@pytest.fixture
def copy(trees, tmp_path):
    ignored = shutil.ignore_patterns(".git", "assets", "__pycache__")
    return shutil.copytree(trees.stock, tmp_path / "copy", ignore=ignored)


def edit(path, old, new):
    """`{indent}` stands for the start of a new line in the same block."""
    before, found, after = path.read_text().partition(old)
    assert found
    line = before.rpartition("\n")[2] + found
    indent = "\n" + line[: len(line) - len(line.lstrip())]
    path.write_text(before + new.replace("{indent}", indent) + after)


def conflicts_of(folder, *options):
    ran = diffmend("--target", "pyramid-flow", "--checkout", folder, "--json", *options)
    return {patch["name"] for patch in json.loads(ran.out)["patches"] if patch["state"] == "conflict"}


@pytest.mark.parametrize("script", [ENTRY, LATENT_EXTRACTOR])
@pytest.mark.parametrize(
    "line", ["add_help(parser)", "parser.add_argument('-h', '--help', action='version', version='mine')"]
)
def test_a_help_of_the_owners_stays(copy, server, script, line):
    own = "def add_help(parser):\n    parser.add_argument('--help', action='version', version='mine')\n"
    (copy / "my_flags.py").write_text(own)
    edit(copy / script, "def get_args", "from my_flags import add_help\n\n\ndef get_args")
    edit(copy / script, "return parser.parse_args()", f"{line}{{indent}}return parser.parse_args()")
    assert conflicts_of(copy) == set()
    (output,) = server.run(watching.output_of, script, ["--help"], folder=copy)
    assert output.splitlines()[-1] == "mine"


def test_a_shard_of_the_owners_stays(copy, stock_data, trees, tmp_path):
    """Without a launcher, this extractor takes every fourth row, from the last of the first four on."""
    edit(
        copy / EXTRACTOR,
        "init_distributed_mode(args)",
        "args.rank, args.world_size = 3, 4{indent}init_distributed_mode(args)",
    )
    assert "one-rank" not in conflicts_of(copy)
    clips = stock_data(trees.stock).copy_to(tmp_path / "clips", copy)
    shutil.rmtree(clips.folder / "features")
    clips.extract(ranks=0)
    assert [row for row in range(24) if clips.features(row).exists()] == [3, 7, 11, 15, 19, 23]


@pytest.mark.parametrize(
    ("patch", "path", "old", "new"),
    [
        ("one-rank", UTILS, "args.distributed = False", "args.rank = SHARD{indent}args.distributed = False"),
        ("help", EXTRACTOR, "parser.parse_args()", "argparse.ArgumentParser(parents=[parser]).parse_args()"),
        ("warm-up-rate", UTILS, "np.linspace(start_warmup_value,", "np.linspace(0,"),
        (
            "all-to-all",
            "trainer_misc/communicate.py",
            "gather_dim, concat_output):\n        ctx",
            "gather_dim):\n        ctx",
        ),
        ("float-lr", LOOP, "lr_schedule_values[start_steps] *", "lr_schedule_values[start_steps][i] *"),
        ("zero-rate", PIPELINE, "torch.rand((batch_size,)) <=", "torch.randint(1, 101, (batch_size,)) / 100 <="),
        (
            "feature-shapes",
            DATASET,
            "cur_temp = latent.shape[2]",
            "latent = latent['z']{indent}cur_temp = latent.shape[2]",
        ),
        (
            "assemble-text",
            LOOP,
            "identifier = samples",
            "text = {k: v[:, 0] for k, v in text.items()}{indent}identifier = samples",
        ),
        (
            "assemble-text",
            LOOP,
            "identifier = samples",
            "keep(text['prompt_embeds'].numpy()){indent}identifier = samples",
        ),
        ("unwritten-rows", EXTRACTOR, "anno['text_fea']", "ROOT + anno['text_fea']"),
        ("unwritten-rows", LATENT_EXTRACTOR, "tot_len =", "del self.annotation[100:]{indent}tot_len ="),
        ("unwritten-rows", LATENT_EXTRACTOR, "rank=args.rank, shuffle=False", "rank=args.rank, shuffle=True"),
        ("dtype-choices", EXTRACTOR, "if model_dtype == 'bf16'", "if model_dtype in ('bf16', 'bfloat16')"),
        ("data-position", ENTRY, "first_epoch =", "skip(train_dataloader, initial_global_step){indent}first_epoch ="),
        ("all-positions", ENTRY, "first_epoch =", "args.lr *= args.video_sync_group{indent}first_epoch ="),
    ],
)
def test_an_edit_that_a_fix_would_break_is_a_conflict(copy, patch, path, old, new):
    edit(copy / path, old, new)
    assert patch in conflicts_of(copy, "--only", patch)
