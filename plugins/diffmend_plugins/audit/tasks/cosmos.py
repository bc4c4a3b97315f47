"""Cosmos: a LoRA learns to go on from the first frames of captioned clips. Its script has no way to resume."""

from __future__ import annotations

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import BF16, job, validating
from diffmend_plugins.audit.tasks import clips
from diffmend_plugins.tracer.run_log import DEEPSPEED, Run

_EVALUATION = "--do_final_eval"
_README = Run(("--allow_tf32", "--gradient_checkpointing", "--report_to=wandb"), launcher_precision="bf16")
_JOBS = [
    validating("evaluation", "--do_final_eval, and what is saved", _EVALUATION),
    job("r+rate", "the schedule of the learning rate on two ranks", Run(), images=4, ranks=2, epochs=3),
    job("dora", "DoRA, and how it loads", Run(("--use_dora",), reads_output=True)),
    job(
        "no-caption",
        "a row without a caption, or a refusal that names its file",
        Run(may_refuse="instance1"),
        flaw="caption",
    ),
    job(
        "deepspeed+bf16",
        "DeepSpeed in bfloat16 on two ranks, with checkpoints",
        Run((BF16, "--checkpointing_epochs=1"), engine=DEEPSPEED),
        ranks=2,
    ),
    job(
        "deepspeed+clip", "DeepSpeed with a tiny --max_grad_norm", Run(("--max_grad_norm=0.00001",), engine=DEEPSPEED)
    ),
    shared.each_flag(_EVALUATION),
    job("readme", "the command of the script's README", _README),
]
SCENARIOS = shared.for_task(clips.TASK, [*clips.STEPS, *clips.JOBS, *_JOBS])
stand_ins = clips.stand_ins
