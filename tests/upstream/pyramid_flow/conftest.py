import shutil
from functools import lru_cache

import pytest
import torch

from diffmend_plugins.harness.forkserver import ForkServer
from tests.upstream.pyramid_flow.vae_workspace import VaeWorkspace, save_models
from tests.upstream.pyramid_flow.workspace import Workspace

# Upstream's own modules are imported by each job, from its tree.
PRELOAD = ["tests.upstream.pyramid_flow.forked", "accelerate", "cv2", "IPython", "tensorboardX", "timm.models.layers"]
PRELOAD += ["diffusers.models.attention", "diffusers.models.modeling_utils", "torch.distributed.fsdp", "torchvision"]
PRELOAD += ["tests.upstream.pyramid_flow.watching", "diffusers.models.lora", "IPython.terminal.embed", "jsonlines"]
PRELOAD += ["tests.upstream.pyramid_flow.vae_forked"]


@pytest.fixture(scope="session")
def server():
    server = ForkServer(PRELOAD, optional=["diffusers.hooks"], on_device=True)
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


@pytest.fixture(scope="session")
def stock_data(workspace_for, tmp_path_factory):
    """The stock extractor's files, and a null embedding. One set serves every tree."""

    @lru_cache(maxsize=None)
    def make(stock):
        workspace = workspace_for(stock, "pyramid_flux").copy_to(tmp_path_factory.mktemp("data") / "flux")
        torch.save(workspace.encode(""), workspace.null)
        return workspace

    return make


@pytest.fixture
def clips(stock_data, trees, tree, tmp_path):
    """A copy of it for the proof's tree, free to change."""
    return stock_data(trees.stock).copy_to(tmp_path / "clips", tree)


@pytest.fixture
def patched_clips(stock_data, trees, tmp_path):
    return stock_data(trees.stock).copy_to(tmp_path / "clips", trees.patched)


@pytest.fixture(scope="session")
def vae_models(server, tmp_path_factory):
    return lru_cache(maxsize=None)(lambda stock: save_models(server, stock, tmp_path_factory.mktemp("vae")))


@pytest.fixture
def vae(server, vae_models, trees, tree, tmp_path):
    """The VAE's trainer of the proof's tree. Its output goes with the test, since each checkpoint holds VGG's 59 MB."""
    yield VaeWorkspace(server, tree, vae_models(trees.stock), tmp_path / "vae")
    shutil.rmtree(tmp_path / "vae")


@pytest.fixture
def patched_vae(server, vae_models, trees, tmp_path):
    yield VaeWorkspace(server, trees.patched, vae_models(trees.stock), tmp_path / "vae")
    shutil.rmtree(tmp_path / "vae")
