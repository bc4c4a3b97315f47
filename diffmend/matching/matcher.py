"""Finds a pattern in a file, by comparing their syntax trees.

A wildcard can often be bound in several ways, and a later part of the pattern may rule some of them out. So each method
takes the bindings made so far, `found`, and yields a new dictionary for every way in which its part matches. A method
that yields nothing has failed, and its caller goes on with the next candidate. No dictionary is changed in place.

Context statements need only be found: a block may hold more than the pattern shows. Statements that a hunk removes are
`exact`, so that no line of the user's goes with them.
"""

from __future__ import annotations

import ast
from typing import Any, Dict, Iterable, Iterator, NamedTuple, Sequence, Tuple

from diffmend.matching.logs import is_log
from diffmend.patchfile import Pattern
from diffmend.syntax import scopes
from diffmend.syntax.nodes import BLOCKS, FUNCTIONS, SIGIL, is_gap, own_nodes, parameters, same
from diffmend.syntax.scopes import Place, Scope
from diffmend.syntax.source import Source

# A wildcard's name leads to the expression or identifier that it stands for. A tracked node of the pattern leads to
# its counterpart in the file.
Found = Dict[Any, Any]
_Progress = Tuple[Tuple[int, int], Found]  # the line and column of the last statement that matched, and the bindings
_IGNORED_FIELDS = {"ctx", "kind", "type_comment"}
_GAP = ast.Name(SIGIL, ast.Load())
_ANYTHING = SIGIL + "_"


class Match(NamedTuple):
    scope: Scope
    found: Found


def search(source: Source, pattern: Pattern, scope_name: str) -> list[Match]:
    """Return every match in the scopes of that name, or in all scopes."""
    matcher = Matcher(source, pattern)
    matches = matcher.search(scope_name)
    if matches or not matcher.met_log:
        return matches
    # Log lines are passed over only on a second try. Otherwise a place that was the only one could get a rival.
    matcher.passes_logs = True
    return matcher.search(scope_name)


class Matcher:
    def __init__(self, source: Source, pattern: Pattern, left_out: Sequence[ast.AST] = ()) -> None:
        self.source = source
        self.pattern = pattern
        self.left_out = left_out  # statements of the pattern that are not looked for
        self.passes_logs = False  # whether a log line may stand between statements that must be neighbours
        self.met_log = False  # whether one did
        self.seen: dict[ast.stmt, int] = {}  # the pattern's statements whose head matched, and at which line

    def search(self, scope_name: str) -> list[Match]:
        # A scope that lacks a word of the pattern is skipped. Otherwise each patch would read every statement.
        words = () if self.left_out else self.pattern.words
        matches = []
        for scope in scopes.named_or_all(self.source, scope_name):
            if all(map(scope.has_text, words)):
                matches += self.within(scope)
        return matches

    def within(self, scope: Scope) -> list[Match]:
        return [Match(scope, found) for found in self._among(self.pattern.tree.body, scope.body, {})]

    def fits_head(self, pattern: ast.stmt, node: ast.stmt) -> bool:
        """Whether the statement matches, wherever it stands and whatever its blocks hold."""
        next(self._statement(pattern, node, {}), None)
        return pattern in self.seen

    def _among(self, wanted: list[ast.stmt], block: list[ast.stmt], found: Found) -> list[Found]:
        """Find the runs of statements into which `...` divides `wanted`, in their order and at any depth."""
        runs: list[list[ast.stmt]] = [[]]
        for statement in wanted:
            if is_gap(statement):
                runs.append([])
            elif statement not in self.left_out:
                runs[-1].append(statement)
        ways: list[_Progress] = [((0, -1), found)]
        for run in runs:
            if run and ways:
                ways = self._next_run(run, block, ways)
        return [bindings for _, bindings in ways]

    def _next_run(self, run: list[ast.stmt], block: list[ast.stmt], ways: list[_Progress]) -> list[_Progress]:
        candidates = scopes.places_with(self.source, block, self.pattern.own_words[run[0]])
        # Context may match often. Of the ways that bind alike only the earliest is kept, or they would multiply.
        reached: dict[object, _Progress] = {}
        for position, found in ways:
            for place in self._with_bound_names(candidates, run[0], found):
                if (place.node.lineno, place.node.col_offset) <= position:
                    continue
                for last, result in self._run(run, place.block, place.position, found):
                    reached.setdefault(self._identity(result), ((last.lineno, last.col_offset), result))
        return list(reached.values())

    def _with_bound_names(self, candidates: list[Place], pattern: ast.stmt, found: Found) -> list[Place]:
        """Once a wildcard stands for a name, a statement without that name cannot match."""
        if not found:
            return candidates
        for wildcard in self.pattern.own_wildcards[pattern]:
            name = found.get(wildcard)
            if isinstance(name, str) and name.isascii():
                candidates = [place for place in candidates if name in place.head]
        return candidates

    def _identity(self, found: Found) -> object:
        """Two ways are alike if their wildcards stand for the same text, and their tracked nodes are the same."""
        pairs = []
        for key, value in found.items():
            is_expression = isinstance(key, str) and isinstance(value, ast.AST)
            pairs.append((key, self.source.text_of(value) if is_expression else value))
        return frozenset(pairs)

    def _run(
        self, run: list[ast.stmt], block: list[ast.stmt], at: int, found: Found
    ) -> Iterator[tuple[ast.stmt, Found]]:
        """Match neighbouring statements from `block[at]` on. Yield the last statement with the bindings."""
        for result in self._statement(run[0], block[at], found):
            if len(run) == 1:
                yield block[at], result
                continue
            must_be_adjacent = self.pattern.loose.isdisjoint(run[:2])
            for position in range(at + 1, len(block)):
                yield from self._run(run[1:], block, position, result)
                if must_be_adjacent and not self._may_pass(block[position]):
                    break

    def _may_pass(self, node: ast.stmt) -> bool:
        if not is_log(node):
            return False
        self.met_log = True
        return self.passes_logs

    def _statement(self, pattern: ast.stmt, node: ast.stmt, found: Found) -> Iterator[Found]:
        for result in self._head(pattern, node, found):
            self.seen.setdefault(pattern, node.lineno)
            if pattern in self.pattern.tracked:
                result = {**result, pattern: node}
            yield from self._blocks(pattern, node, [field for field in BLOCKS if field in pattern._fields], result)

    def _head(self, pattern: ast.stmt, node: ast.stmt, found: Found) -> Iterable[Found]:
        is_exact = pattern in self.pattern.exact
        if isinstance(pattern, ast.Expr) and not is_exact:
            return self._anywhere_in(pattern.value, node, found)
        if isinstance(pattern, ast.Assign) and isinstance(node, ast.AnnAssign) and node.value:
            return self._sequence([*pattern.targets, pattern.value], [node.target, node.value], found)
        if type(pattern) is not type(node):
            return ()
        if isinstance(pattern, FUNCTIONS) and isinstance(node, FUNCTIONS):
            return self._signature(pattern, node, found)
        fields = []
        for name, value in ast.iter_fields(pattern):
            # Context need not spell out a class's bases or decorators.
            if name not in BLOCKS and (is_exact or value != []):
                fields.append(name)
        return self._fields(pattern, node, fields, found)

    def _anywhere_in(self, expression: ast.expr, node: ast.stmt, found: Found) -> Iterator[Found]:
        """An expression on a line of its own matches any statement that contains it."""
        kind = ast.expr if isinstance(expression, (ast.Name, ast.NamedExpr)) else type(expression)
        for part in own_nodes(node):
            if isinstance(part, kind):
                yield from self._node(expression, part, found)

    def _blocks(self, pattern: Any, node: Any, fields: list[str], found: Found) -> Iterator[Found]:
        if not fields:
            yield found
            return
        wanted, actual = getattr(pattern, fields[0]), getattr(node, fields[0])
        if pattern in self.pattern.exact:
            results = self._sequence(wanted, actual, found)
        elif not wanted:
            results = [found]
        elif fields[0] in ("handlers", "cases"):
            results = self._sequence([_GAP, *wanted, _GAP], actual, found)
        else:
            results = self._among(wanted, actual, found)
        for result in results:
            yield from self._blocks(pattern, node, fields[1:], result)

    def _signature(self, pattern: Any, node: Any, found: Found) -> Iterator[Found]:
        actual = parameters(node.args)
        if node.args.kwarg and not pattern.args.kwarg:
            actual.remove(node.args.kwarg)
        for result in self._node(pattern.name, node.name, found):
            yield from self._sequence(parameters(pattern.args), actual, result)

    def _node(self, pattern: Any, node: Any, found: Found) -> Iterator[Found]:
        """Match any value that a field of a node can have."""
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
            for result in self._expression(pattern, node, found):
                yield {**result, pattern: node}
        else:
            yield from self._expression(pattern, node, found)

    def _expression(self, pattern: Any, node: Any, found: Found) -> Iterator[Found]:
        if _is_wildcard(pattern):
            # `*args` and `1:2` cannot stand everywhere that new code may put a named wildcard.
            is_movable = not isinstance(node, (ast.Starred, ast.Slice))
            if node is not None and (is_movable or pattern.id == _ANYTHING):
                yield from _bind(pattern.id, node, found)
        elif isinstance(pattern, ast.NamedExpr) and _is_wildcard(pattern.target):
            for result in self._node(pattern.value, node, found):
                yield from _bind(pattern.target.id, node, result)
        elif _is_any_format(pattern):
            yield found
        elif type(pattern) is not type(node):
            # Python 3.8 wraps an index, but not a slice.
            if type(pattern).__name__ == "Index" and getattr(pattern.value, "id", "") == _ANYTHING:
                yield found
        elif isinstance(pattern, ast.Call):
            for result in self._fields(pattern, node, ["func", "args"], found):
                allows_more = any(map(is_gap, pattern.args))
                yield from self._pairs(_keywords(pattern), _keywords(node), allows_more, result)
        elif isinstance(pattern, ast.Dict):
            entries = [(key, value) for key, value in zip(pattern.keys, pattern.values) if not is_gap(value)]
            allows_more = len(entries) < len(pattern.keys)
            yield from self._pairs(entries, list(zip(node.keys, node.values)), allows_more, found)
        elif isinstance(pattern, ast.arg):
            yield from self._fields(pattern, node, ["arg"], found)  # without its annotation
        else:
            yield from self._fields(pattern, node, pattern._fields, found)

    def _fields(self, pattern: Any, node: Any, names: Sequence[str], found: Found) -> list[Found]:
        ways = [found]
        for name in names:
            if name in _IGNORED_FIELDS:
                continue
            wanted, actual = getattr(pattern, name, None), getattr(node, name, None)
            earlier, ways = ways, []
            for bindings in earlier:
                ways += self._node(wanted, actual, bindings)
            if not ways:
                break
        return ways

    def _sequence(self, wanted: list[Any], actual: list[Any], found: Found) -> list[Found]:
        """Match a list item by item. A gap takes any number of items."""
        spaced = []
        for item in wanted:
            spaced += [_GAP, item, _GAP] if item in self.pattern.loose else [item]
        ways = [(0, found)]  # how many items each way has used up, and its bindings
        for item in spaced:
            earlier, ways = ways, []
            for used, bindings in earlier:
                if is_gap(item):
                    ways += [(later, bindings) for later in range(used, len(actual) + 1)]
                elif used < len(actual):
                    ways += [(used + 1, result) for result in self._node(item, actual[used], bindings)]
        return [bindings for used, bindings in ways if used == len(actual)]

    def _pairs(self, wanted: list[Any], actual: list[Any], allows_more: bool, found: Found) -> Iterator[Found]:
        """Match keyword arguments or the entries of a dict, in any order."""
        allows_more = allows_more or any(value in self.pattern.loose for _, value in wanted)
        if not wanted:
            if allows_more or not actual:
                yield found
            return
        wanted_key, wanted_value = wanted[0]
        for index, (key, value) in enumerate(actual):
            for with_key in self._node(wanted_key, key, found):
                for result in self._node(wanted_value, value, with_key):
                    yield from self._pairs(wanted[1:], actual[:index] + actual[index + 1 :], allows_more, result)


def _keywords(call: ast.Call) -> list[tuple[str | None, ast.expr]]:
    return [(keyword.arg, keyword.value) for keyword in call.keywords]


def _is_wildcard(node: Any) -> bool:
    return isinstance(node, ast.Name) and node.id.startswith(SIGIL)


def _is_any_format(node: Any) -> bool:
    """As in `f"{$step:...}"`, which also matches a field without a format."""
    return isinstance(node, ast.JoinedStr) and [getattr(part, "value", None) for part in node.values] == ["..."]


def _bind(name: str, value: Any, found: Found) -> Iterator[Found]:
    """A plain name is bound as a string, so that one wildcard can stand for a parameter and for its uses."""
    if isinstance(value, ast.Name):
        value = value.id
    if name == _ANYTHING:
        yield found
    elif name not in found:
        yield {**found, name: value}
    elif same(found[name], value):
        yield found
