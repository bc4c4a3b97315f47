"""Turns the lines of a hunk into patterns for the code before and after, and the changes between them."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any, NamedTuple

from diffmend.errors import FormatError
from diffmend.patchfile.pattern import VARIABLE, Pattern, as_python
from diffmend.syntax.lexer import lines_in_strings, tokens
from diffmend.syntax.nodes import FUNCTIONS, SIGIL, blocks, is_gap, items, statements
from diffmend.syntax.source import parse

_HEADERS = (ast.If, ast.While, ast.For, ast.With)
_MARK_WHOLE = "mark whole statements, whole items of a bracket, or the head of an if, while, for or with"


class HunkLine(NamedTuple):
    number: int
    sign: str  # " ", "-" or "+"
    text: str


class Change(NamedTuple):
    """One run of `-` and `+` lines."""

    kind: str  # "statements", "expression", "header" or "items"
    removed: list[Any]  # nodes of the pattern before
    added: list[Any]  # nodes of the pattern after
    template: str
    side: str = ""  # where an insertion goes: "after" or "before" the anchor, or at its "start" or "end"
    anchor: Any = None
    owner: Any = None  # the node whose brackets hold the items
    with_comment: bool = False  # whether the comment above the removed statements goes too
    with_remark: bool = False  # whether the comment at the end of the first one's line goes too


class Shape:
    """One variant of a hunk."""

    def __init__(self, path: Path, scope: str, lines: list[HunkLine]) -> None:
        self.path = path
        self.scope = scope
        self.lines = lines
        self._code: dict[int, str] = {}
        self.before = self._parse("+")
        self.changes: list[Change] = []
        self.after = self._parse("-") if any(line.sign != " " for line in lines) else self.before
        if all(map(is_gap, self.before.tree.body)):
            raise self._error(1, "the hunk has no context or '-' line to find its place by")
        if any(":=" in line.text for line in lines):
            _carry_bindings(self.before.tree, self.after.tree)
        for run in _runs(lines):
            self._add_change(run)
        self._check_variables()
        if not self.changes:  # it only matches, and reports the line of its last statement
            self.before.tracked.add([node for node in self.before.tree.body if not is_gap(node)][-1])

    def _error(self, number: int, message: str, column: int = 1) -> FormatError:
        line = self.lines[max(1, min(number, len(self.lines))) - 1]
        return FormatError(self.path, line.number, message, column + 2)

    def _parse(self, other_sign: str) -> Pattern:
        # The other side's lines are left blank, so that both trees have the hunk's line numbers.
        lines = ["" if line.sign == other_sign else line.text for line in self.lines]
        code = as_python("\n".join(lines))
        try:
            tree = parse(code)
        except (SyntaxError, ValueError) as error:
            side = "before" if other_sign == "+" else "after"
            message = f"the code {side} the change is not Python: {getattr(error, 'msg', error)}"
            raise self._error(getattr(error, "lineno", 1) or 1, message, getattr(error, "offset", 1) or 1) from None
        self._code.update(
            (n, text) for n, text in enumerate(code.split("\n"), 1) if self.lines[n - 1].sign != other_sign
        )
        return Pattern(lines, tree)

    def _check_variables(self) -> None:
        bound = set(
            VARIABLE.findall(" ".join(self._code[n] for n, line in enumerate(self.lines, 1) if line.sign != "+"))
        )
        bound -= {SIGIL, SIGIL * 2, SIGIL + "_"}
        for number, line in enumerate(self.lines, 1):
            for found in VARIABLE.finditer(self._code[number]) if line.sign == "+" else ():
                if found[0] not in bound:
                    name = "..." if not found[0].strip(SIGIL) else found[0].replace(SIGIL, "$")
                    raise self._error(
                        number, f"new code uses {name}, which no context or '-' line binds", found.start() + 1
                    )

    def _add_change(self, run: range) -> None:
        template = _dedent("\n".join(self._code[n] for n in run if self.lines[n - 1].sign == "+"))
        removed, added = _starting_in(self.before.tree, run), _starting_in(self.after.tree, run)
        if any(map(is_gap, removed + added)) or any(
            is_gap(inner) for node in added for inner in statements(node) if inner.lineno in run
        ):
            raise self._error(run[0], "'...' can be neither added nor removed; make it a context line")
        if not removed and not added:
            change = self._items(run, template)
        elif all(node.end_lineno in run for node in removed + added):
            change = self._statements(run, removed, added, template)
        elif (
            len(removed) == len(added) == 1
            and type(removed[0]) is type(added[0])
            and self._only_head(removed + added, run)
        ):
            change = Change("header", removed, added, template.strip())
        else:
            raise self._error(run[0], _MARK_WHOLE)
        self.changes.append(change)
        self.before.tracked.update(node for node in (*change.removed, change.anchor, change.owner) if node)
        self.after.tracked.update(change.added)
        if not change.removed:
            self.after.loose.update(change.added)

    @staticmethod
    def _only_head(nodes: list[Any], run: range) -> bool:
        return all(isinstance(node, _HEADERS) and node.body[0].lineno > run[-1] for node in nodes)

    def _statements(self, run: range, removed: list[Any], added: list[Any], template: str) -> Change:
        if len({node.col_offset for node in removed + added}) > 1 or not _parses(template):
            raise self._error(run[0], _MARK_WHOLE + ", all at one depth")
        is_swap = len(removed) == len(added) == 1 and all(isinstance(node, ast.Expr) for node in removed + added)
        if is_swap and not any(token.kind == "comment" for token in tokens(template)):
            return Change("expression", [removed[0].value], [added[0].value], template.strip())
        for pattern, nodes in ((self.before, removed), (self.after, added)):
            pattern.exact.update(nodes, *map(statements, nodes))
        if removed:
            above = self.lines[run[0] - 1].text.lstrip().startswith("#")
            beside = self.lines[removed[0].end_lineno - 1].text.endswith("# ...")
            return Change("statements", removed, added, template, with_comment=above, with_remark=beside)
        owner, block = next(
            (node, block)
            for node in (self.after.tree, *statements(self.after.tree))
            for block in blocks(node)
            if added[0] in block
        )
        side, anchor = _anchor(block[: block.index(added[0])], block[block.index(added[-1]) + 1 :])
        if anchor is None and owner is not self.after.tree and block is getattr(owner, "body", None):
            anchor = owner
        for twin in statements(self.before.tree) if anchor else ():
            if type(twin) is type(anchor) and twin.col_offset == anchor.col_offset and self._twins(twin, anchor):
                return Change("statements", [], added, template, side, twin)
        raise self._error(run[0], "new lines need a context statement right above or below them")

    def _twins(self, before: ast.stmt, after: ast.stmt) -> bool:
        between = self.lines[min(before.lineno, after.lineno) - 1 : max(before.lineno, after.lineno)]
        return before.lineno == after.lineno or all(line.sign != " " for line in between)

    def _items(self, run: range, template: str) -> Change:
        owner, twin = _bracket_around(self.before.tree, run), _bracket_around(self.after.tree, run)
        old, new = (items(owner) or [], items(twin) or []) if owner and twin else ([], [])
        removed, added = ([item for item in found if item.lineno in run] for found in (old, new))
        if not removed + added or any(item.end_lineno not in run or is_gap(item) for item in removed + added):
            raise self._error(run[0], _MARK_WHOLE)
        side, anchor = _anchor(
            [item for item in old if item.lineno < run[0]], [item for item in old if item.lineno > run[-1]]
        )
        return Change("items", removed, added, template.strip().rstrip(","), side, None if removed else anchor, owner)


def _runs(lines: list[HunkLine]) -> list[range]:
    """The runs of changed lines, by number. Removed lines at another depth start a new run after added ones."""
    runs: list[range] = []
    for number, line in enumerate(lines, 1):
        if line.sign == " ":
            continue
        goes_on = bool(runs) and runs[-1].stop == number
        if goes_on and (lines[number - 2].sign, line.sign) == ("+", "-"):
            goes_on = _depth(line.text) == _depth(lines[runs[-1].start - 1].text)
        runs.append(range(runs.pop().start if goes_on else number, number + 1))
    return runs


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _carry_bindings(before: ast.Module, after: ast.Module) -> None:
    """Where a removed line says `($x := f(...))`, the new code's `$x` is that too, and not just anything."""

    def bindings(tree: ast.Module) -> dict[str, ast.NamedExpr]:
        found = (node for node in ast.walk(tree) if isinstance(node, ast.NamedExpr))
        return {node.target.id: node for node in found if node.target.id.startswith(SIGIL)}

    class Carry(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return ast.copy_location(ast.NamedExpr(node, lost[node.id].value), node) if node.id in lost else node

    kept = bindings(after)
    lost = {name: node for name, node in bindings(before).items() if name not in kept}
    if lost:
        Carry().visit(after)


def _anchor(above: list[Any], below: list[Any]) -> tuple[str, Any]:
    if above and not is_gap(above[-1]):
        return "after", above[-1]
    if below and not is_gap(below[0]):
        return "before", below[0]
    return "end" if above else "start", None


def _starting_in(node: ast.AST, run: range) -> list[Any]:
    """The outermost statements that start in the run."""
    found: list[Any] = []
    for block in blocks(node):
        for statement in block:
            found += [statement] if statement.lineno in run else _starting_in(statement, run)
    return found


def _bracket_around(tree: ast.Module, run: range) -> Any:
    innermost = None
    node: Any
    for node in ast.walk(tree):
        if items(node) is not None:
            last = node.body[0].lineno if isinstance(node, FUNCTIONS) else node.end_lineno
            if node.lineno < run[0] and run[-1] < last:
                innermost = node
    return innermost


def _parses(code: str) -> bool:
    try:
        parse(code)
    except SyntaxError:
        return False
    return True


def _dedent(code: str) -> str:
    lines, kept = code.split("\n"), lines_in_strings(code)
    depth = min((_depth(line) for n, line in enumerate(lines) if line and n not in kept), default=0)
    return "\n".join(line if n in kept else line[depth:] for n, line in enumerate(lines))
