"""Finds a pattern in a file, by its syntax tree."""

from __future__ import annotations

import ast
from typing import Any, Dict, Iterator, NamedTuple, Sequence

from diffmend.matching.logs import is_log
from diffmend.patchfile import Pattern
from diffmend.syntax import scopes
from diffmend.syntax.nodes import BLOCKS, FUNCTIONS, SIGIL, is_gap, own_nodes, parameters, same
from diffmend.syntax.scopes import Place, Scope
from diffmend.syntax.source import Source

# A variable's name gives the expression or identifier that it stands for. A tracked node gives its counterpart.
Found = Dict[Any, Any]
_IGNORED = {"ctx", "kind", "type_comment"}
_GAP = ast.Name(SIGIL, ast.Load())


class Match(NamedTuple):
    scope: Scope
    found: Found


class Matcher:
    def __init__(self, source: Source, pattern: Pattern, left_out: Sequence[ast.AST] = ()) -> None:
        self.source = source
        self.pattern = pattern
        self.left_out = left_out
        self.passes_logs = self.met_log = False  # between statements that must be neighbours
        self.seen: dict[ast.stmt, int] = {}  # the pattern's statements whose head matched, and at which line

    def search(self, scope_name: str) -> list[Match]:
        candidates = scopes.named(self.source, scope_name) if scope_name else scopes.top_level(self.source).walk()
        # Otherwise each patch would go through every statement of the file.
        words = () if self.left_out else self.pattern.words
        return [
            match for scope in candidates if all(map(scope.text.__contains__, words)) for match in self.within(scope)
        ]

    def within(self, scope: Scope) -> list[Match]:
        return [Match(scope, found) for found in self._among(self.pattern.tree.body, scope.places, {})]

    def fits_head(self, pattern: ast.stmt, node: ast.stmt) -> bool:
        """Wherever it stands, and whatever its blocks hold."""
        next(self._statement(pattern, node, {}), None)
        return pattern in self.seen

    def _among(self, block: list[ast.stmt], places: list[Place], found: Found) -> list[Found]:
        """Finds the block's runs of statements, which `...` separates, in their order and at any depth."""
        runs: list[list[ast.stmt]] = [[]]
        for statement in block:
            if is_gap(statement):
                runs.append([])
            elif statement not in self.left_out:
                runs[-1].append(statement)
        states = [((0, -1), found)]
        for run in filter(None, runs):
            candidates = places
            for word in sorted(self.pattern.own_words[run[0]], key=len, reverse=True):
                candidates = [place for place in candidates if word in place.head]
            # Context may match often. Of the ways that bind alike only the earliest counts, or they would multiply.
            reached: dict[object, tuple[tuple[int, int], Found]] = {}
            for after, state in states:
                for place in candidates:
                    if (place.node.lineno, place.node.col_offset) > after:
                        for last, result in self._run(run, place.block, place.position, state):
                            reached.setdefault(self._identity(result), ((last.lineno, last.col_offset), result))
            states = list(reached.values())
            if not states:
                break
        return [state for _, state in states]

    def _identity(self, found: Found) -> object:
        return frozenset(
            (key, self.source.text_of(value) if isinstance(key, str) and isinstance(value, ast.AST) else value)
            for key, value in found.items()
        )

    def _run(
        self, run: list[ast.stmt], block: list[ast.stmt], at: int, found: Found
    ) -> Iterator[tuple[ast.stmt, Found]]:
        for result in self._statement(run[0], block[at], found):
            if len(run) == 1:
                yield block[at], result
                continue
            adjacent = not self.pattern.loose.intersection(run[:2])
            for position in range(at + 1, len(block)):
                yield from self._run(run[1:], block, position, result)
                if adjacent:
                    self.met_log = self.met_log or is_log(block[position])
                    if not (self.passes_logs and is_log(block[position])):
                        break

    def _statement(self, pattern: ast.stmt, node: ast.stmt, found: Found) -> Iterator[Found]:
        exact = pattern in self.pattern.exact
        heads: Iterator[Found]
        if isinstance(pattern, ast.Expr) and not exact:
            kind = ast.expr if isinstance(pattern.value, (ast.Name, ast.NamedExpr)) else type(pattern.value)
            parts = (part for part in own_nodes(node) if isinstance(part, kind))
            heads = (result for part in parts for result in self._node(pattern.value, part, found))
        elif isinstance(pattern, ast.Assign) and isinstance(node, ast.AnnAssign) and node.value:
            heads = self._sequence([*pattern.targets, pattern.value], [node.target, node.value], found)
        elif type(pattern) is not type(node):
            return
        elif isinstance(pattern, FUNCTIONS) and isinstance(node, FUNCTIONS):
            heads = self._signature(pattern, node, found)
        else:
            # Context need not spell out a class's bases or decorators.
            fields = [
                name for name, value in ast.iter_fields(pattern) if name not in BLOCKS and (exact or value != [])
            ]
            heads = self._fields(pattern, node, fields, found)
        for result in heads:
            self.seen.setdefault(pattern, node.lineno)
            if pattern in self.pattern.tracked:
                result = {**result, pattern: node}
            yield from self._blocks(pattern, node, [field for field in BLOCKS if field in pattern._fields], result)

    def _blocks(self, pattern: Any, node: Any, fields: list[str], found: Found) -> Iterator[Found]:
        if not fields:
            yield found
            return
        wanted, actual = getattr(pattern, fields[0]), getattr(node, fields[0])
        results: Any
        if pattern in self.pattern.exact:
            results = self._sequence(wanted, actual, found)
        elif not wanted:
            results = [found]
        elif fields[0] in ("handlers", "cases"):
            results = self._sequence([_GAP, *wanted, _GAP], actual, found)
        else:
            results = self._among(wanted, scopes.places(self.source, actual), found)
        for result in results:
            yield from self._blocks(pattern, node, fields[1:], result)

    def _signature(self, pattern: Any, node: Any, found: Found) -> Iterator[Found]:
        actual = [arg for arg in parameters(node.args) if pattern.args.kwarg or arg is not node.args.kwarg]
        for result in self._node(pattern.name, node.name, found):
            yield from self._sequence(parameters(pattern.args), actual, result)

    def _node(self, pattern: Any, node: Any, found: Found) -> Iterator[Found]:
        if isinstance(pattern, ast.stmt):
            yield from self._statement(pattern, node, found)
        elif isinstance(pattern, list):
            yield from self._sequence(pattern, node, found)
        elif isinstance(pattern, str) and pattern.startswith(SIGIL) and isinstance(node, str):
            yield from _bind(pattern, node, found)
        elif not isinstance(pattern, ast.AST):
            if type(pattern) is type(node) and pattern == node:
                yield found
        elif pattern in self.pattern.tracked:
            yield from ({**result, pattern: node} for result in self._parts(pattern, node, found))
        else:
            yield from self._parts(pattern, node, found)

    def _parts(self, pattern: Any, node: Any, found: Found) -> Iterator[Found]:
        if _variable(pattern):
            if node is not None and (pattern.id == SIGIL + "_" or not isinstance(node, (ast.Starred, ast.Slice))):
                yield from _bind(pattern.id, node, found)
        elif isinstance(pattern, ast.NamedExpr) and _variable(pattern.target):
            for result in self._node(pattern.value, node, found):
                yield from _bind(pattern.target.id, node, result)
        elif type(pattern) is not type(node):
            # Python 3.8 wraps an index, but not a slice.
            if type(pattern).__name__ == "Index" and getattr(pattern.value, "id", "") == SIGIL + "_":
                yield found
        elif isinstance(pattern, ast.Call):
            is_open = any(map(is_gap, pattern.args))
            wanted, actual = ([(word.arg, word.value) for word in call.keywords] for call in (pattern, node))
            for result in self._fields(pattern, node, ["func", "args"], found):
                yield from self._pairs(wanted, actual, is_open, result)
        elif isinstance(pattern, ast.Dict):
            entries = [(key, value) for key, value in zip(pattern.keys, pattern.values) if not is_gap(value)]
            yield from self._pairs(entries, list(zip(node.keys, node.values)), len(entries) < len(pattern.keys), found)
        else:
            fields = ["arg"] if isinstance(pattern, ast.arg) else pattern._fields
            yield from self._fields(pattern, node, fields, found)

    def _fields(self, pattern: Any, node: Any, names: Sequence[str], found: Found) -> Iterator[Found]:
        results = [found]
        for name in names:
            if name not in _IGNORED:
                wanted, actual = getattr(pattern, name, None), getattr(node, name, None)
                results = [result for state in results for result in self._node(wanted, actual, state)]
        return iter(results)

    def _sequence(self, wanted: list[Any], actual: list[Any], found: Found) -> Iterator[Found]:
        spaced = [part for item in wanted for part in ((_GAP, item, _GAP) if item in self.pattern.loose else (item,))]
        states = [(0, found)]
        for item in spaced:
            if is_gap(item):
                states = [(later, state) for at, state in states for later in range(at, len(actual) + 1)]
            else:
                states = [
                    (at + 1, result)
                    for at, state in states
                    if at < len(actual)
                    for result in self._node(item, actual[at], state)
                ]
        return (state for at, state in states if at == len(actual))

    def _pairs(self, wanted: list[Any], actual: list[Any], is_open: bool, found: Found) -> Iterator[Found]:
        """Matches keyword arguments or the entries of a dict, in any order."""
        is_open = is_open or any(value in self.pattern.loose for _, value in wanted)
        if not wanted:
            if is_open or not actual:
                yield found
            return
        for index, (key, value) in enumerate(actual):
            for keyed in self._node(wanted[0][0], key, found):
                for result in self._node(wanted[0][1], value, keyed):
                    yield from self._pairs(wanted[1:], actual[:index] + actual[index + 1 :], is_open, result)


def _variable(node: Any) -> bool:
    return isinstance(node, ast.Name) and node.id.startswith(SIGIL)


def _bind(name: str, value: Any, found: Found) -> Iterator[Found]:
    value = value.id if isinstance(value, ast.Name) else value
    if name == SIGIL + "_":
        yield found
    elif name not in found:
        yield {**found, name: value}
    elif same(found[name], value):
        yield found


def search(source: Source, pattern: Pattern, scope_name: str) -> list[Match]:
    matcher = Matcher(source, pattern)
    matches = matcher.search(scope_name)
    matcher.passes_logs = True  # only now, or a place that fitted alone might no longer
    return matcher.search(scope_name) if matcher.met_log and not matches else matches
