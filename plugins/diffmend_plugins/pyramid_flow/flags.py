"""Refuses or adjusts those flags of Pyramid-Flow's trainer that do not go together."""

from __future__ import annotations

import math
from typing import Any


def refuse_unworkable_flags(args: Any) -> None:
    if getattr(args, "task", None) == "t2i" and not (args.load_text_encoder and args.load_vae):
        raise SystemExit(
            "--task t2i needs --load_text_encoder and --load_vae: its dataset reads captions and pixels, "
            "not text features or latents. Add both flags."
        )
    if args.use_fsdp and not args.distributed:
        raise SystemExit("--use_fsdp shards the model over ranks. Start with torchrun, or leave it out on one GPU.")
    if args.clip_grad is not None and args.clip_grad < 0:
        raise SystemExit(f"--clip_grad {args.clip_grad} would reverse the gradients. Leave it out for no clipping.")


def covering_sync_group(args: Any, ranks: int) -> int:
    """Each rank of a group takes one temporal position a turn, so a group must be complete and divide the positions."""
    group: int = args.video_sync_group
    positions = 1 + (args.max_frames - 1) // args.frame_per_unit
    if group <= ranks and positions % group == 0:
        return group
    fitting = math.gcd(math.gcd(group, ranks), positions)
    print(f"Using --video_sync_group {fitting}: with {group}, {ranks} rank(s) cannot train all {positions} positions")
    return fitting
