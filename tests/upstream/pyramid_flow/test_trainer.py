import pytest
import torch
from torch.utils.data import default_collate

from diffmend_plugins.tiny.pyramid_flow import POOLED_WIDTH, TEXT_WIDTH
from tests.upstream.pyramid_flow import forked
from tests.upstream.pyramid_flow.forked import FEATURES, TEXT
from tests.upstream.pyramid_flow.samples import features, text_of
from tests.upstream.tensors import differing

pytestmark = pytest.mark.target("pyramid-flow")


@pytest.mark.fails_on_stock("KeyError", "^'text'$", at="train_one_epoch_with_fsdp")
@pytest.mark.parametrize("axes", [(), (1,)], ids=["as_reported", "as_extracted"])
def test_features_reach_the_model(tree, server, flux, axes):
    """Each row of a default_collate batch reaches the transformer with its own features."""
    rows = [features(seed, TEXT_WIDTH, POOLED_WIDTH) for seed in range(4)]
    samples = [{**row, "video": torch.zeros(16, 2, 48, 80)} for row in rows]
    samples = [{key: value.reshape(*axes, *value.shape) for key, value in sample.items()} for sample in samples]
    batch = default_collate([{**sample, "identifier": "video"} for sample in samples])

    (given,) = server.run(forked.model_input, flux.model, flux.model_name, batch, 0, 0.0, folder=tree)

    assert differing(given, text_of(rows)) == []


@pytest.mark.fails_on_stock("AssertionError", "the text is still on the CPU")
def test_existing_text_is_kept_and_moved(tree, server):
    """Captions stay a list; a dict of features moves to the accelerator, and the identifiers stay."""
    batch = {"video": torch.zeros(4, 16, 1, 2, 2), "identifier": ["video"] * 4}
    batch.update(dict.fromkeys(FEATURES, torch.zeros(4, 1)))
    ((_, captions, _),) = server.run(forked.runner_input, {**batch, "text": list("abcd")}, folder=tree)
    assert captions == list("abcd")

    text = text_of([features(seed, 8, 4) for seed in range(4)])
    ((video, moved, identifier),) = server.run(forked.runner_input, {**batch, "text": text}, folder=tree)
    assert all(moved[key].is_meta for key in TEXT), "the text is still on the CPU"
    assert [(moved[key].shape, moved[key].dtype) for key in TEXT] == [
        (text[key].shape, text[key].dtype) for key in TEXT
    ]
    assert video.shape == batch["video"].shape
    assert identifier == batch["identifier"]
