"""What a case is: a script as someone has it, and the run that works for them."""

from typing import NamedTuple


class Case(NamedTuple):
    name: str
    patch: str  # at whose assumptions it is aimed
    wish: str  # what its owner wanted
    script: str  # the upstream path of the file that is changed
    changes: tuple  # from `editing`; for another file, a pair of its path and a change
    run: object  # as the target's module in this package describes it
    release: str = ""  # of diffusers, for a patch that the pin does not need
    has_fault: bool = True  # False where the owner has mended the fault, or never meets it
    keeps: str = ""  # an aspect that the owner wants as it is, although `audit` takes it for a fault


def edit(name, patch, wish, script, *changes, **rest):
    return Case(name, patch, wish, script, changes, **rest)


def target_of(path):
    return "diffusers" if path.startswith("examples") else "sdxl-highsigma" if "/" not in path else "pyramid-flow"


def dreambooth(name=""):
    folder = "advanced_diffusion_training" if name.endswith("advanced") else "dreambooth"
    return f"examples/{folder}/train_dreambooth{'_' if name else ''}{name}.py"
