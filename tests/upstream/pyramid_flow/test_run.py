import pytest
import torch

from tests.upstream.launch import run_on_read_only_stock, torchrun
from tests.upstream.matrix import thorough
from tests.upstream.pyramid_flow.workspace import ENTRY, FLAGS
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")
ON_CPU = """
import sys
from diffmend_plugins.harness.cpu import multiply_in_float32, send_cuda_to_cpu
from diffmend_plugins.harness.scripts import run_script
send_cuda_to_cpu()
multiply_in_float32()
run_script(sys.argv[1], sys.argv[2:])
"""


@pytest.mark.parametrize("ranks", thorough(1, 2))
def test_run_gives_the_weights_of_the_patched_tree(trees, workspace_for, tmp_path, ranks):
    workspace = workspace_for(trees.patched, "pyramid_flux")
    more = ["--cfg_rate", 0.5, "--iters_per_epoch", 2]
    (tmp_path / "on_cpu.py").write_text(ON_CPU)
    flags = [*workspace.common_flags, *FLAGS.split(), *more, "--output_dir", tmp_path / "out"]
    run_on_read_only_stock(trees, tmp_path / "tree", [*torchrun(ranks), tmp_path / "on_cpu.py", ENTRY, *flags])
    assert (
        differing(torch.load(tmp_path / "out/checkpoint-2/pytorch_model.bin"), workspace.train(*more, ranks=ranks)[0])
        == []
    )
