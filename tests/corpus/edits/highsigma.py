"""HighSigma's validator."""

from tests.corpus.cases import edit
from tests.corpus.editing import below, instead
from tests.corpus.highsigma_runs import SCRIPT

EDITS = [
    edit(
        "sigmas-come-falling",
        "sampler",
        "get_sigmas returns its sigmas from the highest down, as a sampler needs them.",
        SCRIPT,
        instead("return sigmas", "return sigmas.flip(0)"),
        run=("generate_sample",),
    ),
    edit(
        "vae-cast-after-loading",
        "vae-float32",
        "The validator's VAE is cast to bfloat16 once more, after it is put into eval mode.",
        SCRIPT,
        below("self.default_vae.eval()", "self.default_vae.bfloat16()"),
        run=("generate_sample",),
    ),
]
