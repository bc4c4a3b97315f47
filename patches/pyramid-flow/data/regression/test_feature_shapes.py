import torch
from dataset import LengthGroupedVideoTextDataset
from regression_setup import write_clips


# Without the fix, it fails with `AssertionError: the features have no batch axis`.
def test_files_are_brought_into_the_form_that_the_extractors_write(tmp_path):
    annotations = write_clips(tmp_path, count=1)
    tokens = torch.randn(4, 8, requires_grad=True)
    features = {
        "prompt_embed": tokens,
        "prompt_attention_mask": torch.ones(4).bool(),
        "pooled_prompt_embed": tokens[0],
    }
    torch.save(features, tmp_path / "text0.pt")

    sample = LengthGroupedVideoTextDataset(annotations)[0]

    assert sample["prompt_embed"].shape == (1, 4, 8), "the features have no batch axis"
    assert sample["prompt_embed"][0].equal(tokens)
    assert not sample["prompt_embed"].requires_grad
    assert sample["prompt_attention_mask"].dtype == torch.long
