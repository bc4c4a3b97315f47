from functools import lru_cache

import pytest

from diffmend_plugins.harness.forkserver import ForkServer
from tests.upstream.pyramid_flow.workspace import Workspace

# Upstream's own modules are imported by each job, from its tree.
PRELOAD = ["tests.upstream.pyramid_flow.jobs", "accelerate", "cv2", "IPython", "tensorboardX", "timm.models.layers"]
PRELOAD += ["diffusers.models.attention", "diffusers.models.modeling_utils", "torch.distributed.fsdp", "torchvision"]


@pytest.fixture(scope="session")
def server():
    server = ForkServer(PRELOAD)
    yield server
    server.close()


@pytest.fixture(scope="session")
def workspace_for(server, tmp_path_factory):
    """A tiny model with its data, whose features the tree's own extractor has made. Tests must not change it."""

    @lru_cache(maxsize=None)
    def make(tree, model_name):
        workspace = Workspace(server, tree, tmp_path_factory.mktemp(model_name), model_name)
        workspace.fill()
        workspace.extract()
        return workspace

    return make


@pytest.fixture
def flux(workspace_for, tree, tmp_path):
    """A copy of the flux workspace, free to change."""
    return workspace_for(tree, "pyramid_flux").copy_to(tmp_path / "flux")
