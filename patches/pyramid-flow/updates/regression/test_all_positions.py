from pyramid_dit import PyramidDiTForVideoGeneration
from regression_setup import save_model, train, write_clips


# Without the fix, it fails with `AssertionError: only the positions {1} are trained`.
def test_one_rank_trains_every_temporal_position(tmp_path, monkeypatch):
    save_model(tmp_path)
    write_clips(tmp_path, frames=4)
    sample_stage_length, trained = PyramidDiTForVideoGeneration.sample_stage_length, set()

    def noted(*args, **kwargs):
        positions = sample_stage_length(*args, **kwargs)
        trained.add(positions[-1])  # that of the highest resolution
        return positions

    monkeypatch.setattr(PyramidDiTForVideoGeneration, "sample_stage_length", noted)
    train(tmp_path, "--clip_grad 1 --max_frames 4 --video_sync_group 4 --iters_per_epoch 4")

    assert trained == {1, 2, 3, 4}, f"only the positions {trained} are trained"
