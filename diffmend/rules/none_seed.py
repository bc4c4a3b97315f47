"""Finds a flag whose default is None, and that is given to a generator as its seed without a test."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import Code, called, has_word, name_of
from diffmend.rules.rule import Hit, Rule

_REACHED = 'maybe("it comes to this line")'


def _find(code: Code) -> Iterator[Hit]:
    for call in code.calls("manual_seed", "manual_seed_all"):
        seed = call.args[0] if call.args else None
        while isinstance(seed, ast.BinOp):  # as in `args.seed + rank`
            seed = seed.left
        if not seed or _is_tested(code, call, name_of(seed).rpartition(".")[2]):
            continue
        # In a helper, the seed is a parameter.
        for caller, given in [(call, seed), *(() if code.reaching(seed) else code.passed_for(seed))]:
            owner, _, flag = name_of(given).rpartition(".")
            if owner.endswith("args") and _defaults_to_none(code, flag) and not _is_guarded(code, caller, flag):
                is_in_main = code.function_of(caller) in (code.source.tree, *code.functions.get("main", ()))
                is_sure = is_in_main and not code.tests_around(call) + code.tests_around(caller)
                yield Hit(call, f"{flag} == None and {'True' if is_sure else _REACHED}")


def _defaults_to_none(code: Code, flag: str) -> bool:
    is_set = any(isinstance(getattr(node, "ctx", None), ast.Store) for node in code.mentions[flag])
    return (
        bool(code.may_be_none(flag))
        and not is_set
        and not code.has("set_defaults", "setattr", "OmegaConf", "__dict__")
        and "vars(args).update(" not in code.source.code
    )


def _is_tested(code: Code, call: ast.Call, word: str) -> bool:
    tests = [origin for test in code.tests_around(call) for origin in code.origins(test)]
    return has_word(tests, f"^{word}$") or any(isinstance(each, ast.Try) for each in code.around(call))


def _is_guarded(code: Code, call: ast.Call, flag: str) -> bool:
    """By a test around it or around each call of its function, or by a check that ends the run or the function."""
    callers = code.callers_of(code.function_of(call))
    if _is_tested(code, call, flag) or (callers and all(_is_tested(code, caller, flag) for caller in callers)):
        return True
    for statement in map(code.statement_of, code.mentions[flag]):
        last = statement.body[-1] if isinstance(statement, ast.If) else statement
        is_exit = isinstance(last, (ast.Raise, ast.Return)) or called(getattr(last, "value", None)) in (
            "error",
            "exit",
        )
        if isinstance(last, ast.Assert) or (last is not statement and is_exit):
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
