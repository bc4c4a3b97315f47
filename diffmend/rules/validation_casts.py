"""Finds a cast of the model that is being trained, or of a pipeline that holds it, before the training ends."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import Code, argument, called, has_word, name_of, names_in, owner_of
from diffmend.rules.rule import Hit, Rule

_HALF = r"(?i)dtype|float16|half"
_UPCASTS = ("cast_training_params",)


def _find(code: Code) -> Iterator[Hit]:
    trained = _trained_in_float32(code)
    for cast in code.calls("to", "half", "bfloat16"):
        way = code.calls_from_training(cast) if _is_cast_to_half(cast) else []
        if not way or any(map(_is_of_the_last_round, code.tests_around(way[0]))):
            continue
        subject = _subject_of(cast)
        if "pipe" in name_of(subject).lower():
            if trained & _models_in(code, subject, way[:-1]):
                yield Hit(cast, 'maybe("it validates in half precision")')
        elif called(cast) != "to" and _is_optimized(code, subject, way[:-1]):
            yield Hit(cast)


def _subject_of(cast: ast.expr) -> ast.expr:
    """In `model.eval().half()`, that is the model."""
    while isinstance(cast, ast.Call) and isinstance(cast.func, ast.Attribute):
        cast = cast.func.value
    return cast


def _is_of_the_last_round(test: ast.expr) -> bool:
    is_equality = isinstance(test, ast.Compare) and isinstance(test.ops[0], (ast.Eq, ast.GtE))
    return is_equality and not any(isinstance(each, ast.Mod) for each in ast.walk(test))


def _is_optimized(code: Code, model: ast.expr, calls: list[ast.Call]) -> bool:
    """Whether an optimizer is made of its parameters, and it is not in half precision from the start."""
    if any(called(each.value) == "deepcopy" for each in code.reaching(model)):
        return False
    name = name_of((calls and code.given_for(name_of(model), calls[-1])) or model)
    casts = [call for call in code.calls("to", "half", "bfloat16") if name_of(_subject_of(call)) == name]
    if any(_is_cast_to_half(call) and not code.calls_from_training(call) for call in casts):
        return False
    users = [code.parents[call] for call in code.calls("parameters") if name and owner_of(call) == name]
    return any(has_word([getattr(user, "func", user)], "(?i)adam|sgd|optim") for user in users)


def _is_cast_to_half(call: ast.Call) -> bool:
    if called(call) != "to":
        return True
    dtypes = [argument(call, "dtype"), argument(call, "torch_dtype"), *call.args]
    return any(name_of(each) and has_word([each], _HALF) for each in dtypes if each)


def _trained_in_float32(code: Code) -> set[str]:
    """A model that the script itself casts is trained in that dtype, unless its trained weights are cast back."""
    trained = {owner_of(call) for call in code.calls("train")} & {
        name_of(each) for call in code.prepares for each in call.args
    }
    upcasts = code.has(*_UPCASTS) or ".data=param.to(torch.float32)" in code.source.code
    for name in [] if upcasts else sorted(trained):
        casts = [call for call in code.calls("to", "half", "bfloat16") if owner_of(call) == name]
        loads = [each.value for each in code.assignments(name, code.prepares[0])]
        if any(map(_is_cast_to_half, casts)) or has_word(loads, _HALF):
            trained.remove(name)
    return trained


def _models_in(code: Code, pipeline: ast.expr, calls: list[ast.Call]) -> set[str]:
    """Return the names, as the training loop has them, of what the pipeline was made of."""
    made = [each for each in code.origins(pipeline) if isinstance(each, ast.Call) and each.keywords]
    parts = [keyword.value for call in made for keyword in call.keywords]
    names = {name for part in parts for origin in code.origins(part)[:2] for name in names_in(origin)}
    if has_word(parts, "deepcopy"):
        return set()
    if not calls:
        return names
    *outer, call = calls
    given = code.given_for(name_of(pipeline), call)
    if given:
        return _models_in(code, given, outer)
    return {name for each in names for name in names_in(code.given_for(each, call) or ast.Name(each))}


RULE = Rule(
    name="validation-casts",
    impact="recipe",
    harm="Validation casts the trained weights to half precision, so they are rounded, or the next step fails.",
    cause="`to` and `half` cast a model in place, and a pipeline holds the very model that is being trained.",
    remedy="Leave the dtype as it is, and generate under `torch.autocast`.",
    words=("Pipeline", ".half()", ".bfloat16()"),
    find=_find,
    covered_by=("validation-dtype", "launcher-fp16", "validation-casts-trained", "validation-halves-lora"),
)
