import random

import torch
from dataset import create_length_grouped_video_text_dataloader


# Without the fix, it fails with `AssertionError: the ranks get different clips`.
def test_ranks_that_share_their_input_get_the_same_clips(monkeypatch):
    monkeypatch.setattr(torch.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(torch.distributed, "get_world_size", lambda *group: 2)
    monkeypatch.setattr(torch.distributed, "get_rank", lambda *group: 0)
    clips = [{"video": torch.zeros(1, 1, 1 + number % 3), "text": str(number)} for number in range(400)]

    def captions(seed):
        random.seed(seed)  # each rank has a seed of its own
        batches = create_length_grouped_video_text_dataloader(
            clips, 4, 0, 3, world_size=1, rank=0, use_distributed=True
        )
        return [next(batches)["text"] for _ in range(80)]

    assert captions(0) == captions(1), "the ranks get different clips"
