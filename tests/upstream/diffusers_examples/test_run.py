import pytest
from safetensors.torch import load_file

from tests.upstream.diffusers_examples.qwen import LORA, SCRIPT
from tests.upstream.launch import run_on_read_only_stock, torchrun
from tests.upstream.matrix import thorough
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("diffusers", slow=True)


@pytest.mark.parametrize("ranks", [1, *thorough(2)])
def test_run_gives_the_weights_of_the_patched_tree(trees, qwen, data, tmp_path, ranks):
    images, more = data(2, 4), ["--train_batch_size", 1, "--dataloader_num_workers", 1]
    launcher = torchrun(ranks) if ranks > 1 else ["accelerate", "launch", "--num_processes=1"]
    run_on_read_only_stock(trees, tmp_path / "tree", [*launcher, SCRIPT, *qwen.flags(images, tmp_path / "out", *more)])
    assert differing(load_file(tmp_path / "out" / LORA), qwen.weights(trees.patched, images, *more, ranks=ranks)) == []
