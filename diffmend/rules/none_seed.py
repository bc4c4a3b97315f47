"""Finds a flag whose default is None, and that is given to a generator as its seed without a test."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import Code, has_word, name_of
from diffmend.rules.rule import Hit, Rule


def _find(code: Code) -> Iterator[Hit]:
    for call in code.calls("manual_seed", "manual_seed_all"):
        seed = call.args[0] if call.args else None
        while isinstance(seed, ast.BinOp):  # as in `args.seed + rank`
            seed = seed.left
        owner, _, flag = name_of(seed).rpartition(".")
        if owner.endswith("args") and _defaults_to_none(code, flag) and not _is_guarded(code, call, flag):
            is_sure = code.function_of(call) in (code.source.tree, *code.functions.get("main", ()))
            reached = "True" if is_sure and not code.tests_around(call) else 'maybe("it comes to this line")'
            yield Hit(call, f"{flag} == None and {reached}")


def _defaults_to_none(code: Code, flag: str) -> bool:
    is_set = any(isinstance(getattr(node, "ctx", None), ast.Store) for node in code.mentions[flag])
    return bool(code.may_be_none(flag)) and not is_set and not code.has("set_defaults", "setattr", "OmegaConf")


def _is_guarded(code: Code, call: ast.Call, flag: str) -> bool:
    """By a test around it or around each call of its function, or by a check that ends the run or the function."""
    exactly = f"^{flag}$"
    if has_word(code.tests_around(call), exactly) or any(isinstance(each, ast.Try) for each in code.around(call)):
        return True
    callers = code.callers_of(code.function_of(call))
    if callers and all(has_word(code.tests_around(caller), exactly) for caller in callers):
        return True
    for node in code.mentions[flag]:
        statement = code.statement_of(node)
        if isinstance(statement, ast.Assert):
            return True
        if isinstance(statement, ast.If) and isinstance(statement.body[-1], (ast.Raise, ast.Return)):
            return True
    return False


RULE = Rule(
    name="none-seed",
    impact="crash",
    harm="Without a seed, the run crashes here, since a generator is given None.",
    cause="The flag is optional, and `manual_seed` takes only a number.",
    remedy="Seed the generator only if the flag is given, or give the flag a default.",
    words=("manual_seed",),
    find=_find,
    covered_by=("no-seed",),
)
