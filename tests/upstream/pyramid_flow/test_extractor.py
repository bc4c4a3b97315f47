import shutil

import pytest
import torch

from diffmend_plugins.tiny.pyramid_flow import MODEL_NAMES
from tests.upstream.pyramid_flow.workspace import CAPTIONS
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.fails_on_stock("AssertionError", "the extractor wrote no null embedding")
@pytest.mark.parametrize("model_name", MODEL_NAMES)
def test_null_file_is_the_empty_caption(tree, trees, workspace_for, model_name):
    """null_text_fea.pt equals the encoder's output for '', and every other file is as from the stock extractor."""
    workspace, stock = workspace_for(tree, model_name), workspace_for(trees.stock, model_name)
    assert workspace.null.exists(), "the extractor wrote no null embedding"
    assert differing(torch.load(workspace.null), stock.encode("")) == []
    for row in range(len(CAPTIONS)):
        assert differing(torch.load(workspace.features(row)), torch.load(stock.features(row))) == []


@pytest.mark.fails_on_stock("SystemExit", "unrecognized arguments: --null_only", at="get_args")
def test_null_only(tree, flux):
    """On two ranks, --null_only writes that file and no other."""
    shutil.rmtree(flux.folder / "features")
    flux.extract("--null_only", ranks=2)
    assert list(flux.folder.glob("features/*/*")) == [flux.null]
    assert differing(torch.load(flux.null), flux.encode("")) == []
