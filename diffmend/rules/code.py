"""Answers the questions that several rules ask of a file: what it calls, where a value comes from, and what trains.

A *name* here is a variable with its attributes, such as `self.params`. The answers go by names and by the order of the
lines. They follow no value into another file.
"""

from __future__ import annotations

import ast
import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, Iterator, NamedTuple

from diffmend.syntax.nodes import FUNCTIONS, LOOPS, identifiers, string_of
from diffmend.syntax.source import Source

CLIPS = ("clip_grad_norm_", "clip_grad_norm", "clip_grad_value_")
_OPTIMIZER = re.compile(r"(?i)adam|sgd|rmsprop|adafactor|prodigy|^lion|optimizer")


class Assignment(NamedTuple):
    statement: ast.stmt
    value: ast.expr  # all of the right side, unless both sides are tuples of one length


def name_of(node: ast.AST | None) -> str:
    """Return an empty string for anything but a name."""
    if isinstance(node, ast.Attribute):
        owner = name_of(node.value)
        return owner and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def called(node: ast.AST | None) -> str:
    """Return the last word of what is called, or an empty string if the node is no call."""
    function = node.func if isinstance(node, ast.Call) else None
    return str(getattr(function, "attr", "") or getattr(function, "id", ""))


def owner_of(call: ast.Call) -> str:
    """Return the name whose method is called."""
    return name_of(call.func.value) if isinstance(call.func, ast.Attribute) else ""


def argument(call: ast.Call, keyword: str, position: int | None = None) -> ast.expr | None:
    for each in call.keywords:
        if each.arg == keyword:
            return each.value
    return call.args[position] if position is not None and position < len(call.args) else None


def names_in(node: ast.AST) -> set[str]:
    return set(filter(None, map(name_of, ast.walk(node))))


def words_in(node: ast.AST) -> set[str]:
    """Return its variables, attributes, keywords and strings."""
    words = set()
    for part in ast.walk(node):
        words.update(identifiers(part))
        words.add(string_of(part) or "")
    return words


def has_word(nodes: list[Any], pattern: str) -> bool:
    return any(re.search(pattern, word) for node in nodes for word in words_in(node))


def targets_of(target: ast.expr) -> list[ast.expr]:
    return list(target.elts) if isinstance(target, (ast.Tuple, ast.List)) else [target]


def _children(node: ast.AST) -> list[ast.AST]:
    """As `ast.iter_child_nodes`, but without the marks of loading and storing, and in half the time."""
    found = []
    for field in node._fields:
        value = getattr(node, field, None)
        if isinstance(value, list):
            found += [each for each in value if isinstance(each, ast.AST)]
        elif isinstance(value, ast.AST) and field != "ctx":
            found.append(value)
    return found


class Code:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.parents: dict[ast.AST, ast.AST] = {}
        self.functions: dict[str, list[Any]] = defaultdict(list)
        self.mentions: dict[str, list[ast.expr]] = defaultdict(list)  # variables and attributes, by their last word
        self._calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._assignments: dict[str, list[Assignment]] = defaultdict(list)
        waiting: list[ast.AST] = [source.tree]
        while waiting:  # depth first, so that each list is in the order of the text
            node = waiting.pop()
            self._note(node)
            if not isinstance(node, (ast.Name, ast.Constant)):
                for child in reversed(_children(node)):
                    self.parents[child] = node
                    waiting.append(child)

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Name):
            self.mentions[node.id].append(node)
        elif isinstance(node, ast.Attribute):
            self.mentions[node.attr].append(node)
        elif isinstance(node, ast.Call):
            self._calls[called(node)].append(node)
        elif isinstance(node, FUNCTIONS):
            self.functions[node.name].append(node)
        elif isinstance(node, ast.Assign):
            for target in node.targets:
                self._note_assignment(node, target, node.value)
        elif isinstance(node, (ast.AnnAssign, ast.AugAssign)) and node.value:
            self._note_assignment(node, node.target, node.value)

    def _note_assignment(self, statement: ast.stmt, target: ast.expr, value: ast.expr) -> None:
        targets, values = targets_of(target), targets_of(value)
        if len(targets) == 1 or len(targets) != len(values):
            values = [value] * len(targets)
        for each, own_value in zip(targets, values):
            self._assignments[name_of(each)].append(Assignment(statement, own_value))

    def calls(self, *last_words: str) -> list[ast.Call]:
        return [call for word in last_words for call in self._calls.get(word, ())]

    def calls_like(self, pattern: str) -> list[ast.Call]:
        return self.calls(*(word for word in self._calls if re.fullmatch(pattern, word)))

    def has(self, *words: str) -> bool:
        """Whether some variable, attribute or function of the file has one of these words in its name."""
        return any(word in mentioned for mentioned in self.mentions for word in words)

    def around(self, node: ast.AST) -> Iterator[Any]:
        """Yield the nodes that hold this one, from the inside out, up to its function."""
        while node in self.parents:
            node = self.parents[node]
            yield node
            if isinstance(node, FUNCTIONS):
                return

    def holds(self, outer: ast.AST, node: ast.AST) -> bool:
        return outer in self.around(node)

    def function_of(self, node: ast.AST) -> Any:
        """At the top level, that is the module."""
        return list(self.around(node))[-1]

    def statement_of(self, node: ast.AST) -> ast.stmt:
        return next(each for each in (node, *self.around(node)) if isinstance(each, ast.stmt))

    def loops_around(self, node: ast.AST) -> list[Any]:
        return [each for each in self.around(node) if isinstance(each, LOOPS)]

    def tests_around(self, node: ast.AST) -> list[ast.expr]:
        return [each.test for each in self.around(node) if isinstance(each, (ast.If, ast.IfExp))]

    def assignments(self, name: str, near: ast.AST) -> list[Assignment]:
        """Return those of the function that owns the variable. An attribute may be set anywhere in the file."""
        found = self._assignments.get(name, []) if name else []
        if "." in name:
            return found
        while near in self.parents:
            near = self.function_of(near)
            own = [each for each in found if self.function_of(each.statement) is near]
            if own or name in parameters_of(near):
                return own
        return []

    def reaching(self, node: ast.expr) -> list[Assignment]:
        """Return the assignments that may have given this name the value that it has here."""
        function, around = self.function_of(node), set(self.around(node))
        found: list[Assignment] = []
        for each in self.assignments(name_of(node), node):
            if self.function_of(each.statement) is not function:
                found.append(each)
            elif each.statement.lineno <= node.lineno and each.statement not in around:
                parent = self.parents[each.statement]
                always_runs = parent in around and not isinstance(parent, ast.If)
                found = [each] if always_runs and not isinstance(each.statement, ast.AugAssign) else [*found, each]
        return found

    def origins(self, node: ast.expr) -> list[ast.expr]:
        """Return the expression, and all from which its names have their values."""
        found, seen = [node], {node}
        for expression in found:
            for part in ast.walk(expression):
                if not isinstance(part, (ast.Name, ast.Attribute)) or (part is not node and self._is_owner(part)):
                    continue
                values = [each.value for each in self.reaching(part) if each.value not in seen]
                seen.update(values)
                found += values
        return found

    def _is_owner(self, node: ast.AST) -> bool:
        """`args` in `args.seed` and `loader` in `len(loader)` say nothing of the number that is read."""
        parent = self.parents[node]
        return isinstance(parent, ast.Attribute) or called(parent) == "len"

    def assigned_to(self, call: ast.Call) -> list[str]:
        """Return the names that take the call's result."""
        statement = self.parents[call]
        if not isinstance(statement, ast.Assign):
            return []
        return [name_of(target) for target in targets_of(statement.targets[0])]

    def callers_of(self, function: Any) -> list[ast.Call]:
        """Of a method, only the calls on `self` are known."""
        if not isinstance(function, FUNCTIONS) or len(self.functions[function.name]) != 1:
            return []
        is_method = isinstance(self.parents[function], ast.ClassDef)
        name = f"self.{function.name}" if is_method else function.name
        return [call for call in self.calls(function.name) if name_of(call.func) == name]

    def is_in_use(self, node: ast.AST) -> bool:
        """In a program, nothing runs a function of the top level that is never mentioned."""
        outermost = node
        while self.parents[outermost] is not self.source.tree:
            outermost = self.parents[outermost]
        if not isinstance(outermost, FUNCTIONS) or outermost.decorator_list or "__main__" not in self.source.text:
            return True
        return outermost.name in self.mentions

    def may_be_none(self, flag: str) -> bool | None:
        """Whether a flag is None unless it is given. None where the file and its module of flags do not declare it."""
        declaring = Code(self.source.flags_module) if self.source.flags_module else self
        for call in declaring.calls("add_argument"):
            if flag in (str(string_of(name)).lstrip("-").replace("-", "_") for name in call.args):
                default = argument(call, "default")
                is_none = default is None or (isinstance(default, ast.Constant) and default.value is None)
                return is_none and not argument(call, "required")
        return None

    @cached_property
    def prepares(self) -> list[ast.Call]:
        """The calls of accelerate's `prepare`."""
        calls = self.calls("prepare", "prepare_model", "prepare_data_loader", "prepare_scheduler")
        return [call for call in calls if "accel" in owner_of(call).lower()]

    def prepare_of(self, name: str) -> ast.Call | None:
        return next((call for call in self.prepares if name in map(name_of, call.args)), None)

    @cached_property
    def training_loops(self) -> list[Any]:
        """The loops that go on with one training, in which a backward pass is made, and those of epochs around them."""
        loops = []
        for backward in self.calls("backward"):
            loops += self.loops_around(backward)
            for call in self.callers_of(self.function_of(backward)):
                loops += [loop for loop in self.loops_around(call) if has_word(_head(loop), "epoch|step|iter")]
        # A loop that makes a new optimizer starts a new training in each round.
        starts = Counter(loop for call in self._optimizers() for loop in self.loops_around(call))
        return [loop for loop in dict.fromkeys(loops) if not starts[loop]]

    def _optimizers(self) -> list[ast.Call]:
        return self.calls(*filter(_OPTIMIZER.search, self._calls))

    def calls_from_training(self, node: Any, depth: int = 3) -> list[ast.Call]:
        """Return the node and the calls that lead to it, from a training loop on. Otherwise return nothing."""
        if any(loop in self.training_loops for loop in self.loops_around(node)):
            return [node]
        for call in self.callers_of(self.function_of(node)) if depth else ():
            way = self.calls_from_training(call, depth - 1)
            if way:
                return [*way, node]
        return []

    def passed_for(self, node: ast.expr) -> list[tuple[ast.Call, ast.expr]]:
        """Where the node is a parameter of its function, return each call that passes a value for it, with that value."""
        calls = self.callers_of(self.function_of(node))
        passed = [(call, self.given_for(name_of(node), call)) for call in calls]
        return [(call, given) for call, given in passed if given]

    def given_for(self, parameter: str, call: ast.Call) -> ast.expr | None:
        """Return what a call of one of the file's functions passes for this parameter."""
        (function,) = self.functions[called(call)]
        names = [name for name in parameters_of(function) if name not in ("self", "cls")]
        return argument(call, parameter, names.index(parameter)) if parameter in names else None


def parameters_of(function: ast.AST) -> list[str]:
    if not isinstance(function, FUNCTIONS):
        return []
    return [each.arg for each in (*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs)]


def _head(loop: Any) -> list[ast.expr]:
    return [loop.test] if isinstance(loop, ast.While) else [loop.target, loop.iter]
