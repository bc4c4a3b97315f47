"""Answers a patch's `When:` line, which says which runs meet its fault.

A condition is written as a Python expression over the script's flags, such as `cache_latents and ranks > 1`. It is
parsed and walked, never run. A command rarely settles every name, so the logic has three values: true, false, and
unknown. An unknown answer lists what it depends on, and `scan` then says that the run "may" meet the fault.
"""

from __future__ import annotations

import ast
import math
import operator
import re
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

from diffmend.syntax.nodes import string_of

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
    ast.In: lambda part, whole: part in whole,
}
_SHELL_VARIABLE = re.compile(r"\$[\w{(]")


class Run(NamedTuple):
    """What is known of one run of a script."""

    values: Mapping[str, object]  # its flags, `ranks` and the like; a name that is missing is unknown
    code: str | None = None  # the script, as `Source.code` gives it


class Answer(NamedTuple):
    holds: bool | None  # None where it cannot be decided
    depends_on: tuple[str, ...] = ()  # in that case, the unknown names and the clauses of `maybe`


def read_condition(text: str) -> ast.expr:
    """Parse a condition. Raise ValueError, with the reason, if it uses anything that conditions do not have."""
    try:
        condition = ast.parse(text, mode="eval").body
    except (SyntaxError, RecursionError, MemoryError):
        raise ValueError("'When:' is a Python expression, such as `cache_latents and ranks > 1`") from None
    answer(condition, Run({}))  # this visits every part
    return condition


def answer(node: ast.expr, run: Run) -> Answer:
    if isinstance(node, ast.BoolOp):
        answers = [answer(each, run) for each in node.values]
        return _joined(answers, decisive=isinstance(node.op, ast.Or))
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return _negated(node.operand, run)
    if isinstance(node, ast.Call) and len(node.args) == 1:
        function, text = getattr(node.func, "id", ""), string_of(node.args[0])
        if function == "maybe" and text is not None:
            return _lookup(text, run)
        if function == "has" and text is not None:
            return Answer(has_word(run.code, text)) if run.code is not None else Answer(None)
    if isinstance(node, ast.Compare) and len(node.ops) == 1 and type(node.ops[0]) in _COMPARISONS:
        return _compared(node, run)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mod):
        return _has_remainder(node, run)
    if isinstance(node, ast.Name):
        return _lookup(node.id, run)
    _refuse_other_operands([node])
    return Answer(bool(ast.literal_eval(node)))


def things_needed(node: ast.expr) -> float:
    """Return how many things must be so, at the least, before a run meets the condition. The fewer, the more runs do.

    A flag that must be left out counts half, since most flags are. The choice of the script does not count.
    """
    if isinstance(node, ast.BoolOp):
        counts = [things_needed(each) for each in node.values]
        return min(counts) if isinstance(node.op, ast.Or) else sum(counts)
    if isinstance(node, ast.Constant):
        return 0 if node.value else math.inf
    names = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
    if names & {"has", "script"}:
        return 0
    return 0.5 if isinstance(node, ast.UnaryOp) else 1


def has_word(code: str, word: str) -> bool:
    """`code` is as `Source.code` gives it. `$_` in the word stands for a name, which may be dotted."""
    pattern = re.escape("".join(word.split())).replace(r"\$_", r"[\w.]{1,80}")
    return bool(re.search(pattern, code))


def any_of(answers: Iterable[Answer]) -> Answer:
    return _joined(list(answers), decisive=True)


def _joined(answers: list[Answer], decisive: bool) -> Answer:
    """One true answer decides an `or`, and one false answer decides an `and`."""
    if any(each.holds is decisive for each in answers):
        return Answer(decisive)
    if all(each.holds is not None for each in answers):
        return Answer(not decisive)
    depends_on: list[str] = []
    for each in answers:
        depends_on += each.depends_on
    return Answer(None, tuple(dict.fromkeys(depends_on)))


def _lookup(name: str, run: Run) -> Answer:
    if name not in run.values:
        return Answer(None, (name,))
    return Answer(bool(run.values[name]))


def _negated(node: ast.expr, run: Run) -> Answer:
    inner = answer(node, run)
    if inner.holds is not None:
        return Answer(not inner.holds)
    if isinstance(node, ast.Name) and run.code is not None and node.id not in run.code:
        return Answer(True)  # an older script has no such flag, so the flag is off
    return inner


def _compared(node: ast.Compare, run: Run) -> Answer:
    operands = [node.left, node.comparators[0]]
    unknown = _unknown_names(operands, run)
    if unknown:
        return Answer(None, unknown)
    left, right = _value(operands[0], run), _value(operands[1], run)
    has_none = left is None or right is None
    # A pasted command may hold `$VARIABLE`. The flag is then given, but its text is unknown.
    unexpanded = [name for name in _names(operands) if _SHELL_VARIABLE.search(str(run.values[name]))]
    if unexpanded and not has_none:
        return Answer(None, tuple(unexpanded))
    try:
        return Answer(bool(_COMPARISONS[type(node.ops[0])](left, right)))
    except TypeError:  # None is neither above nor below a number
        return Answer(False if has_none else None)


def _has_remainder(node: ast.BinOp, run: Run) -> Answer:
    unknown = _unknown_names([node.left, node.right], run)
    if unknown:
        return Answer(None, unknown)
    whole, part = _value(node.left, run), _value(node.right, run)
    if isinstance(whole, int) and isinstance(part, int) and part:
        return Answer(whole % part != 0)
    return Answer(None)


def _refuse_other_operands(operands: Sequence[ast.expr]) -> None:
    if not all(isinstance(operand, (ast.Name, ast.Constant)) for operand in operands):
        raise ValueError(
            "'When:' has names, constants, and, or, not, single comparisons, %, has('WORD') and maybe('CLAUSE')"
        )


def _names(operands: Sequence[ast.expr]) -> list[str]:
    return [operand.id for operand in operands if isinstance(operand, ast.Name)]


def _unknown_names(operands: Sequence[ast.expr], run: Run) -> tuple[str, ...]:
    _refuse_other_operands(operands)
    return tuple(name for name in _names(operands) if name not in run.values)


def _value(operand: ast.expr, run: Run) -> object:
    if isinstance(operand, ast.Name):
        return run.values[operand.id]
    return ast.literal_eval(operand)
