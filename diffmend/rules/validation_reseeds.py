"""Finds code that gives torch's global generator the same seed again and again, in the middle of a training."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import Code, called, has_word, name_of, owner_of, parameters_of
from diffmend.rules.rule import Hit, Rule

_SEEDING = ("manual_seed", "manual_seed_all", "set_seed", "seed_everything")
_GLOBAL = ("torch", "torch.cuda", "torch.random", "th")
_RESTORING = ("fork_rng", "isolate_rng", "set_rng_state")
_VARYING = r"(?i)step|epoch|iter|index|idx|rand|time|^i$|count"


def _find(code: Code) -> Iterator[Hit]:
    draws_a_new_seed = any(owner_of(call) in _GLOBAL for call in code.calls("seed"))
    if code.has(*_RESTORING) or draws_a_new_seed:
        return
    in_training = [way for way in map(code.calls_from_training, _seedings(code)) if way and _is_reached(code, way)]
    # With one seed that varies, the run may leave the fixed one behind again.
    if all(_is_fixed(code, way) for way in in_training):
        for way in in_training:
            is_sure = not any(map(code.tests_around, way))
            yield Hit(way[-1], "True" if is_sure else 'maybe("it comes to this line")')


def _seedings(code: Code) -> Iterator[ast.Call]:
    for call in code.calls(*_SEEDING):
        if called(call).startswith("manual_seed"):
            is_global = owner_of(call) in _GLOBAL
        else:  # a function of the file is followed to what it calls
            is_global = called(call) not in code.functions and isinstance(call.func, ast.Name)
        if is_global and call.args:
            yield call


def _is_reached(code: Code, way: list[ast.Call]) -> bool:
    """Under `if generator is None`, it is not if the caller gives a generator."""
    for test in code.tests_around(way[-1]) if way[1:] else ():
        if (
            isinstance(test, ast.Compare)
            and isinstance(test.ops[0], ast.Is)
            and code.given_for(name_of(test.left), way[-2])
        ):
            return False
    return True


def _is_fixed(code: Code, way: list[ast.Call]) -> bool:
    """Follow the seed back through the calls that lead to it."""
    *calls, seeding = way
    seeds = code.origins(seeding.args[0])
    function = code.function_of(seeding)
    for call in reversed(calls):
        passed = {name_of(part) for seed in seeds for part in ast.walk(seed)}.intersection(parameters_of(function))
        for given in filter(None, (code.given_for(name, call) for name in sorted(passed) if name != "args")):
            seeds += code.origins(given)
        function = code.function_of(call)
    counters = {
        name_of(part) for loop in code.training_loops if isinstance(loop, ast.For) for part in ast.walk(loop.target)
    }
    names = {name_of(part) for seed in seeds for part in ast.walk(seed)} - {""}
    return not (has_word(seeds, _VARYING) or names & counters)


RULE = Rule(
    name="validation-reseeds",
    impact="recipe",
    harm="This gives the whole run the same seed again, so the same noise and timesteps follow each time that it is reached.",
    cause="`torch.manual_seed` seeds the generator that the training draws from. It also returns that generator, so it "
    "is often mistaken for a way to make a new one.",
    remedy="Use `torch.Generator(device).manual_seed(seed)`, or put the code under `with torch.random.fork_rng():`.",
    words=_SEEDING,
    find=_find,
    covered_by=("validation-draws",),
)
