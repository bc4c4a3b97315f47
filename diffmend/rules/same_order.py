"""Finds a `DistributedSampler` that shuffles for a training loop, and is never told the epoch."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import Code, argument, called, name_of
from diffmend.rules.rule import Hit, Rule


def _find(code: Code) -> Iterator[Hit]:
    if code.has("set_epoch") or "DistributedSampler" in code.functions:
        return
    for loop in code.training_loops:
        if not isinstance(loop, ast.For) or not any(each in code.training_loops for each in code.loops_around(loop)):
            continue
        loaders = [each for each in code.origins(loop.iter) if called(each) == "DataLoader"]
        for loader in loaders if not code.prepares else ():
            assert isinstance(loader, ast.Call)
            sampler = argument(loader, "sampler")
            for origin in code.origins(sampler) if sampler else ():
                for call in ast.walk(origin):
                    if isinstance(call, ast.Call) and called(call) == "DistributedSampler" and _shuffles(call):
                        yield Hit(call, "True" if not code.tests_around(call) else "ranks > 1")


def _shuffles(sampler: ast.Call) -> bool:
    shuffle = argument(sampler, "shuffle", 3)
    return shuffle is None or (not name_of(shuffle) and getattr(shuffle, "value", None) is True)


RULE = Rule(
    name="same-order",
    impact="recipe",
    harm="Every epoch has the same order and the same batches, since the sampler is never told the epoch.",
    cause="`DistributedSampler` seeds its shuffle with the epoch, which stays 0 until `set_epoch` is called.",
    remedy="Call `sampler.set_epoch(epoch)` at the start of each epoch.",
    words=("DistributedSampler",),
    find=_find,
)
