"""Checks that the denoiser's weights that get a gradient are those that are to be trained."""

from __future__ import annotations

from diffmend_plugins.audit.checks import JOB, Check, ObservedJob, Verdict

# The input layer and the blocks, of Flux and of CogView4.
_BLOCKS = ({"x_embedder", "transformer_blocks", "single_transformer_blocks"}, {"patch_embed", "transformer_blocks"})


def judge(seen: ObservedJob) -> Verdict:
    log = seen.ranks[0]
    idle = list(log.gradients.values()).count(False)
    if idle:
        return Verdict(True, f"{idle} tensors of the denoiser hold gradients that no optimizer uses")
    parts = {name.partition(".")[0] for name in log.gradients}
    if log.options.get("only_target_transformer_blocks") and parts not in _BLOCKS:
        return Verdict(True, f"--only_target_transformer_blocks trains {', '.join(sorted(parts))}")
    return Verdict(False)


CHECK = Check(92, "wrong_gradients", "idle", judge, nothing=False, judges=[JOB])
