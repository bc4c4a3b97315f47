"""CogVideoX: a LoRA learns from captioned clips, perhaps with each one's first frame."""

from __future__ import annotations

from diffmend_plugins.audit import scenarios as shared
from diffmend_plugins.audit.scenarios import FP16, PRODIGY, job, resumed
from diffmend_plugins.audit.tasks import clips
from diffmend_plugins.audit.tasks.clips import VALIDATION
from diffmend_plugins.tracer.run_log import LATER, Run

_TOKEN = "--id_token=TOK"
_README = f"{_TOKEN} {FP16} --lr_scheduler=cosine_with_restarts --enable_slicing --enable_tiling --optimizer=Adam"
_JOBS = [
    shared.RESUME,
    shared.RESUME_BY_PATH,
    shared.RESUME_TWO_RANKS,
    shared.RESUME_ADAM8,
    shared.UNTIDY,
    *shared.validation_jobs(VALIDATION),
    resumed("prodigy", "resumed with Prodigy, at its READMEs' rate of 1", PRODIGY, "--learning_rate=1"),
    job("token", "training and its pipeline, with --id_token", Run((_TOKEN,), compares="inference"), images=1),
    job("later", "training and its pipeline, on CogVideoX 1.5", Run(compares="inference", base=LATER), images=1),
    job("lengths", "two ranks, with clips of two lengths", Run(), images=4, ranks=2, flaw="lengths"),
    *shared.service_jobs(VALIDATION),
    shared.each_flag(VALIDATION),
    *shared.deepspeed_jobs(VALIDATION),
    job("readme", "the command of the script's README", Run((*_README.split(), VALIDATION))),
]
SCENARIOS = shared.for_task(clips.TASK, [*clips.STEPS, *clips.JOBS, *_JOBS])
stand_ins = clips.stand_ins
