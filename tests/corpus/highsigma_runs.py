"""Runs HighSigma's validator for a comparison, with the denoiser of its proofs, which knows the picture."""

import shutil

from diffmend_plugins.audit.differences import Fault, Fed, Outcome, Stop
from diffmend_plugins.harness.forkserver import Failure, ForkServer
from diffmend_plugins.tracer.summary import Summary
from tests.upstream.sdxl_highsigma import forked

SCRIPT = "HighSigma.py"


class Runner:
    """A case's `run` is the validator's method, and its arguments."""

    def __init__(self, stock, scratch):
        self.stock, self.scratch = stock, scratch
        self.server = ForkServer([forked.__name__, "bitsandbytes", "torchvision"], on_device=True)
        scratch.mkdir(parents=True)
        self.server.run(forked.prepare, scratch, folder=scratch)

    def close(self):
        self.server.close()

    def lay_out(self, case, folder):
        return {SCRIPT: shutil.copyfile(self.stock / SCRIPT, folder / SCRIPT)}

    def command(self, folder, case):
        return ["python", SCRIPT]

    def outcome(self, folder, case):
        try:
            (found,) = self.server.run(forked.generate, folder, *case.run, folder=self.scratch)
        except Failure as failure:
            return Stop(f"{failure.kind}: {failure.message.strip()[:200]}", is_crash=True)
        faults = {}
        if not found["psnr"] > found["round_trip"] - 1:
            faults["static"] = Fault("the sampler does not give the picture", ["weights"])
        return Outcome([Summary()], {}, lambda: Fed([], []), faults)
