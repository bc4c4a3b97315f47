from argparse import Namespace
from contextlib import nullcontext

import torch
from regression_setup import TextEncoder, load_runner, save_model
from trainer_misc import init_sequence_parallel_group


def compare_losses(rank, folder):
    torch.distributed.init_process_group("gloo", f"file://{folder}/group", rank=rank, world_size=2)
    names = ("prompt_embeds", "prompt_attention_mask", "pooled_prompt_embeds")
    text = dict(zip(names, TextEncoder()(["a", "b", "c", "d"], "cpu")))

    def loss():
        runner = load_runner(folder, video_sync_group=2)
        runner.cfg_rate = 0
        runner.dit.train()
        torch.manual_seed(rank)
        return runner(torch.randn(4, 16, 2, 32, 32), text, accelerator=Namespace(autocast=nullcontext))[0].detach()

    alone = loss()
    init_sequence_parallel_group(Namespace(sp_group_size=2, sp_proc_num=-1))
    torch.save([alone, loss()], folder / f"losses{rank}.pt")


# Without the fix, it fails with `AssertionError: the rank trains other positions`.
def test_sequence_parallelism_leaves_each_ranks_loss_as_it_is(tmp_path):
    save_model(tmp_path, heads=2)

    torch.multiprocessing.spawn(compare_losses, [tmp_path], nprocs=2)

    for rank in range(2):
        alone, parallel = torch.load(tmp_path / f"losses{rank}.pt")
        assert torch.isclose(parallel, alone), "the rank trains other positions"
