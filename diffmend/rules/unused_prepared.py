"""Finds a model or a loader that accelerate has prepared, while the training goes on without what `prepare` returned."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import CLIPS, Code, called, has_word, name_of, names_in, owner_of
from diffmend.rules.rule import Hit, Rule

_APART = (
    "On several ranks, each trains a model of its own, since the model that runs is not the one that was prepared."
)
_SAME_DATA = (
    "On several ranks, the data is not split among them, since the loop's loader is not the one that was prepared."
)
# The functions that take a model without running it, and the attributes by which it is not run.
_NOT_RUNNING = (
    *(*CLIPS, "accumulate", "unwrap_model", "prepare", "isinstance", "type"),
    *("parameters", "named_parameters", "train", "eval", "to", "module", "state_dict", "requires_grad_", "zero_grad"),
)


def _find(code: Code) -> Iterator[Hit]:
    if code.has("all_reduce") or code.calls("DistributedDataParallel", "DDP", "FSDP"):
        return  # the script shares the gradients itself
    for loop in code.training_loops:
        prepares = [call for call in code.prepares if code.function_of(call) is code.function_of(loop)]
        if not prepares or any(isinstance(each, ast.Starred) for call in prepares for each in call.args):
            continue
        results = {name for call in prepares for name in code.assigned_to(call)}
        if _reads_the_bare_loader(code, loop, prepares, results):
            yield Hit(prepares[0], "ranks > 1", _SAME_DATA)
        elif prepares == code.prepares and _runs_no_result(code, prepares, results):
            yield Hit(prepares[0], "ranks > 1", _APART)
        for name in sorted(results):
            yield from _unwrapped_for_good(code, name, loop)


def _runs_no_result(code: Code, prepares: list[ast.Call], results: set[str]) -> bool:
    if not (has_word(prepares, "(?i)optim") and all(_is_plain(code, call) for call in prepares)):
        return False
    return not any(_may_run(code, name, prepares[0]) for name in results)


def _unwrapped_for_good(code: Code, name: str, loop: ast.stmt) -> Iterator[Hit]:
    """As in `model = model.module`, above the loop that trains it."""
    is_run = any(name_of(call.func) == name and code.holds(loop, call) for call in code.calls(name))
    is_trained = any(owner_of(call) == name for call in code.calls("train"))
    above = [each for each in code.assignments(name, loop) if each.statement.lineno < loop.lineno]
    if is_run and is_trained and above:
        statement, value = above[-1]
        is_unwrapped = called(value) == "unwrap_model" and name in names_in(value)
        if (is_unwrapped or name_of(value) == f"{name}.module") and not code.loops_around(statement):
            yield Hit(statement, "ranks > 1", _APART)


def _reads_the_bare_loader(code: Code, loop: ast.stmt, prepares: list[ast.Call], results: set[str]) -> bool:
    if not isinstance(loop, ast.For) or has_word([loop.iter], "range") or code.has("DistributedSampler"):
        return False
    read = {name for origin in code.origins(loop.iter) for name in names_in(origin)}
    given = {name for call in prepares for each in call.args for name in names_in(each) if "loader" in name.lower()}
    return bool(given & names_in(loop.iter)) and not read & results


def _is_plain(code: Code, prepare: ast.Call) -> bool:
    """Whether its results are dropped, or go to variables that no other function can reach."""
    names = code.assigned_to(prepare)
    return isinstance(code.parents[prepare], ast.Expr) or (bool(names) and all(map(str.isidentifier, names)))


def _may_run(code: Code, name: str, prepare: ast.Call) -> bool:
    """Whether the result may be a model that is called after `prepare`, or is handed to code that may call it."""
    if any(word in name.lower() for word in ("optim", "scheduler", "loader")):
        return False
    for node in code.mentions[name]:
        is_above = node.lineno <= (prepare.end_lineno or 0) and code.function_of(node) is code.function_of(prepare)
        if is_above or not (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)):
            continue
        user = code.parents[node]
        word = user.attr if isinstance(user, ast.Attribute) else called(user)
        if word not in _NOT_RUNNING:
            return True
    return False


RULE = Rule(
    name="unused-prepared",
    impact="model",
    harm="On several ranks, the training does not use what accelerate has prepared.",
    cause="`prepare` returns a wrapper of each model, which averages the ranks' gradients only if it is the one that is "
    "called. It returns a new loader, which gives each rank its share. What was passed in stays as it was.",
    remedy="Prepare the model that you call and the loader that you loop over, and go on with what `prepare` returns.",
    words=(".prepare(",),
    find=_find,
    covered_by=("prepared-unet", "lora-never-prepared", "adapter-loader-unprepared"),
)
