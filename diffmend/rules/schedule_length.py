"""Finds a schedule whose length does not fit how often the scheduler is stepped."""

from __future__ import annotations

import ast
import re
from typing import Iterator, NamedTuple

from diffmend.rules.code import Code, argument, called, has_word, name_of, names_in, owner_of
from diffmend.rules.rule import Hit, Rule

_ACCUMULATION = r"(?i)accum|grad_acc|^ga$|^gas$"
_RANKS = r"(?i)num_processes|world_size|gpus|num_replicas|num_devices"
_LENGTHS = {
    "get_scheduler": ("num_training_steps", 3),
    "get_linear_schedule_with_warmup": ("num_training_steps", 2),
    "get_cosine_schedule_with_warmup": ("num_training_steps", 2),
    "get_polynomial_decay_schedule_with_warmup": ("num_training_steps", 2),
    "CosineAnnealingLR": ("T_max", 1),
    "OneCycleLR": ("total_steps", 2),
}
_TOO_LONG = "the schedule is longer than the steps that it makes, so the learning rate never reaches its end."
_TOO_SHORT = "the schedule is shorter than the steps that it makes, so the learning rate reaches its end too early."


class _Schedule(NamedTuple):
    origins: list[ast.expr]  # its length, and what that is computed from
    step: ast.Call
    is_prepared: bool

    @property
    def flag(self) -> str:
        """The flag that gives the length in updates, if there is one."""
        names = map(name_of, _factors(self.origins[0]))
        return next((name[len("args.") :] for name in names if re.fullmatch(r"args\.\w*train\w*_steps", name)), "")

    @property
    def lengths(self) -> list[ast.Call]:
        parts = [part for origin in self.origins for part in ast.walk(origin)]
        return [part for part in parts if isinstance(part, ast.Call) and called(part) == "len"]


def _find(code: Code) -> Iterator[Hit]:
    if any(word in code.source.code for word in ("split_batches", "step_scheduler_with_optimizer")):
        return  # with these, accelerate steps a scheduler in other ways
    for call in code.calls(*_LENGTHS):
        schedule, decays = _schedule_of(code, call), _decays(call)
        if schedule and decays:
            for when, harm in (*_by_accumulation(code, schedule), *_by_ranks(code, schedule)):
                yield Hit(call, f"{when} and {decays}", harm)


def _schedule_of(code: Code, call: ast.Call) -> _Schedule | None:
    """Only a scheduler that is stepped in the loop of the backward pass counts."""
    length = argument(call, *_LENGTHS[called(call)]) or argument(call, "steps_per_epoch")
    names = code.assigned_to(call)
    steps = [step for step in code.calls("step") if [owner_of(step)] == names]
    if not length or len(steps) != 1 or not _is_beside_backward(code, steps[0]):
        return None
    origins = code.origins(length)
    if any(isinstance(part, ast.IfExp) for origin in origins for part in ast.walk(origin)):
        return None  # a script that chooses between two lengths may have the right one for each run
    return _Schedule(origins, steps[0], bool(code.prepare_of(names[0])))


def _is_beside_backward(code: Code, step: ast.Call) -> bool:
    innermost = code.loops_around(step)[:1]
    return any(innermost and code.loops_around(call)[:1] == innermost for call in code.calls("backward"))


def _decays(call: ast.Call) -> str:
    """Return the condition under which the length matters, or an empty string if it never does."""
    kind = argument(call, "name", 0) if called(call) == "get_scheduler" else None
    if kind is None:
        return "True"
    if isinstance(kind, ast.Constant):
        return "" if "constant" in str(kind.value) else "True"
    if re.fullmatch(r"args\.\w+", name_of(kind)):
        return f'not "constant" in {name_of(kind)[len("args.") :]}'
    return 'maybe("its schedule is not constant")'


def _factors(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):
        return [*_factors(node.left), *_factors(node.right)]
    return [node]


def _by_accumulation(code: Code, schedule: _Schedule) -> Iterator[tuple[str, str]]:
    multiplied = [each for each in _factors(schedule.origins[0]) if name_of(each) and has_word([each], _ACCUMULATION)]
    accumulation = _accumulation_of(code, schedule.step)
    if not (multiplied or accumulation):
        return
    flags = [name for name in names_in(accumulation or multiplied[0]) if re.fullmatch(r"args\.\w*accum\w*", name)]
    when = f"{flags[0][len('args.') :]} > 1" if flags else 'maybe("it accumulates gradients")'
    counts_batches = has_word(schedule.lengths, "(?i)loader") and not has_word(schedule.origins, _ACCUMULATION)
    if _steps_at_updates_alone(code, schedule):
        if multiplied or (counts_batches and not schedule.flag):
            yield when, f"With gradient accumulation, {_TOO_LONG}"
    elif not multiplied and _is_divided_by_accumulation(schedule):
        yield when, f"With gradient accumulation, {_TOO_SHORT}"


def _is_divided_by_accumulation(schedule: _Schedule) -> bool:
    products = [part for origin in schedule.origins for part in ast.walk(origin) if isinstance(part, ast.BinOp)]
    with_it = [part for part in products if name_of(part.right) and has_word([part.right], _ACCUMULATION)]
    return bool(with_it) and all(isinstance(part.op, (ast.Div, ast.FloorDiv)) for part in with_it)


def _accumulation_of(code: Code, step: ast.Call) -> ast.expr | None:
    """Return the expression that says after how many batches an update is made, unless that is always 1."""
    given = [argument(call, "gradient_accumulation_steps") for call in code.calls("Accelerator")]
    if not code.calls("accumulate"):
        given = [test for update in _updates_beside(code, step) for test in _tests_of_a_remainder(code, update)]
    given = [each for each in given if each and has_word([each], _ACCUMULATION)]
    return given[0] if given else None


def _updates_beside(code: Code, step: ast.Call) -> list[ast.Call]:
    updates = [call for call in code.calls("step") if has_word([call], "(?i)optim") and call is not step]
    return [call for call in updates if code.loops_around(call) == code.loops_around(step)]


def _tests_of_a_remainder(code: Code, call: ast.Call) -> list[ast.expr]:
    return [test for test in code.tests_around(call) if any(isinstance(each, ast.Mod) for each in ast.walk(test))]


def _steps_at_updates_alone(code: Code, schedule: _Schedule) -> bool:
    """Within `accumulate`, accelerate drops the steps of a prepared optimizer and scheduler between two updates."""
    if code.calls("accumulate"):
        return schedule.is_prepared or has_word(code.tests_around(schedule.step), "sync_gradients")
    own = _tests_of_a_remainder(code, schedule.step)
    return any(_tests_of_a_remainder(code, update) == own for update in _updates_beside(code, schedule.step))


def _by_ranks(code: Code, schedule: _Schedule) -> Iterator[tuple[str, str]]:
    """A prepared scheduler steps once for each rank. A loader's length is that of one rank's share once it is prepared."""
    is_whole = [_is_whole_loader(code, length) for length in schedule.lengths]
    if None in is_whole:
        return
    flag, counts_ranks = schedule.flag, has_word(schedule.origins, _RANKS)
    # A flag that has a default never leaves the length to the epochs.
    counts_all_batches = any(is_whole) and not (flag and code.may_be_none(flag) is False)
    is_divided = any(isinstance(part, (ast.Div, ast.FloorDiv)) for part in ast.walk(schedule.origins[0]))
    is_shared_out = has_word(schedule.origins[1:], _RANKS) or (counts_ranks and is_divided)
    if schedule.is_prepared and not counts_ranks:
        if flag or (is_whole and not any(is_whole)):
            yield f"ranks > 1 and {flag} != None" if flag else "ranks > 1", f"On several ranks, {_TOO_SHORT}"
    elif counts_all_batches and not is_shared_out:
        yield f"ranks > 1 and {flag} == None" if flag else "ranks > 1", f"On several ranks, {_TOO_LONG}"


def _is_whole_loader(code: Code, length: ast.Call) -> bool | None:
    """Whether this is the length of a loader that accelerate has yet to split. None for any other length."""
    prepare = code.prepare_of(name_of(length.args[0])) if length.args else None
    if not prepare or code.function_of(prepare) is not code.function_of(length):
        return None
    return length.lineno < prepare.lineno


RULE = Rule(
    name="schedule-length",
    impact="recipe",
    harm="The schedule's length does not fit the steps that the scheduler makes.",
    cause="A scheduler that accelerate has prepared steps once for each rank at each update, and not at all between "
    "updates. Any other steps as often as it is called. A loader has the length of one rank's share only once it is prepared.",
    remedy="Count the updates of one rank. For a prepared scheduler, multiply them by `accelerator.num_processes`.",
    words=tuple(_LENGTHS),
    find=_find,
    covered_by=("rank-schedule", "epoch-schedule", "epoch-schedule-too-long", "schedule-of-no-steps"),
)
