"""Turns the lines of a hunk into patterns for the code before and after, and into the changes between the two.

A hunk may have several variants, one for each shape that upstream's code has had. Without its `+` lines, a variant is
the pattern that finds the fault. Without its `-` lines, it is the pattern that recognises the fix. Each run of `-` and
`+` lines becomes one `Change`, which says which nodes go, which come, and where.
"""

from __future__ import annotations

import ast
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Union

from diffmend.errors import FormatError
from diffmend.patchfile.pattern import VARIABLE, Pattern, as_python
from diffmend.syntax.lexer import lines_in_strings, tokens
from diffmend.syntax.nodes import FUNCTIONS, SIGIL, blocks, is_gap, items, statements, substatements
from diffmend.syntax.source import parse

_WITH_HEADS = (ast.If, ast.While, ast.For, ast.With)
_MARK_WHOLE = "mark whole statements, whole items of a bracket, or the head of an if, while, for or with"


class HunkLine(NamedTuple):
    number: int  # in the patch file
    sign: str  # " ", "-" or "+"
    text: str


class Change(NamedTuple):
    """One run of `-` and `+` lines."""

    kind: str  # "statements", "expression", "header" or "items"
    removed: list[Any]  # nodes of the pattern before
    added: list[Any]  # nodes of the pattern after
    template: str  # the new code, with its wildcards
    side: str = ""  # where an insertion goes: "after" or "before" the anchor, or at its "start" or "end"
    anchor: Any = None
    owner: Any = None  # the node whose brackets hold the items
    with_comment_above: bool = False  # whether the comment above the removed statements goes too
    with_comment_beside: bool = False  # whether the comment at the end of the first one's line goes too


class TextVariant(NamedTuple):
    """A variant that is matched as text: exact lines of a file that is not Python, or words that a file must lack."""

    lines: list[HunkLine]
    lacking: bool = False


class CodeVariant:
    """A variant that is matched against a file's syntax tree. It is parsed when needed, as one script needs few of them."""

    def __init__(self, path: Path, scope: str, lines: list[HunkLine], kind: str = "") -> None:
        self.path = path
        self.scope = scope
        self.lines = lines
        self.kind = kind  # of its hunk

    @property
    def is_for_each(self) -> bool:
        """Whether it is a last resort that goes in wherever it fits."""
        return self.kind == "or-each"

    @cached_property
    def parsed(self) -> _Parsed:
        """Raises FormatError for a hunk that is not well formed."""
        parsed = _Parsed(self.path, self.lines)
        if self.kind == "allows":  # it is about its very last statement, at any depth
            written = [node for node in statements(parsed.before.tree) if not is_gap(node)]
            parsed.before.tracked = {max(written, key=lambda node: node.lineno)}
        return parsed

    @property
    def before(self) -> Pattern:
        return self.parsed.before

    @property
    def after(self) -> Pattern:
        return self.parsed.after

    @property
    def changes(self) -> list[Change]:
        return self.parsed.changes


class _Parsed:
    """The patterns and changes of a variant. Within this class, lines are counted from its first."""

    def __init__(self, path: Path, lines: list[HunkLine]) -> None:
        self.path = path
        self.lines = lines
        self.changes: list[Change] = []
        self.removed: list[Any] = []  # the nodes of all changes
        self.added: list[Any] = []
        self._code: dict[int, str] = {}  # each line as `as_python` respells it
        runs = _runs(lines)
        self.before = self._parse(without="+")
        self.after = self._parse(without="-") if runs else self.before
        context = [node for node in self.before.tree.body if not is_gap(node)]
        if not context:
            raise self._error(1, "the hunk has no context or '-' line to find its place by")
        if any(":=" in line.text for line in lines):
            _carry_bindings(self.before.tree, self.after.tree)
        for run in runs:
            self._add_change(run)
        self._check_variables()
        if not runs:  # it only matches, and reports the line of its last statement
            self.before.tracked.add(context[-1])

    def _error(self, number: int, message: str, column: int = 1) -> FormatError:
        number = max(1, min(number, len(self.lines)))
        return FormatError(self.path, self.lines[number - 1].number, message, column + 2)

    def _parse(self, without: str) -> Pattern:
        # The other side's lines are left blank, so that both trees have the hunk's line numbers.
        lines = ["" if line.sign == without else line.text for line in self.lines]
        code = as_python("\n".join(lines))
        try:
            tree = parse(code)
        except (SyntaxError, ValueError) as error:
            side = "before" if without == "+" else "after"
            message = f"the code {side} the change is not Python: {getattr(error, 'msg', error)}"
            raise self._error(getattr(error, "lineno", 1) or 1, message, getattr(error, "offset", 1) or 1) from None
        for number, text in enumerate(code.split("\n"), 1):
            if self.lines[number - 1].sign != without:
                self._code[number] = text
        return Pattern(lines, tree)

    def _check_variables(self) -> None:
        """New code may only use the wildcards that the rest of the hunk binds."""
        bound = set()
        for number, line in enumerate(self.lines, 1):
            if line.sign != "+":
                bound.update(VARIABLE.findall(self._code[number]))
        bound -= {SIGIL, SIGIL + SIGIL, SIGIL + "_"}  # `...` and `$_` bind nothing
        for number, line in enumerate(self.lines, 1):
            if line.sign != "+":
                continue
            for found in VARIABLE.finditer(self._code[number]):
                if found[0] not in bound:
                    name = found[0].replace(SIGIL, "$") if found[0].strip(SIGIL) else "..."
                    message = f"new code uses {name}, which no context or '-' line binds"
                    raise self._error(number, message, found.start() + 1)

    def _add_change(self, run: range) -> None:
        new_lines = [self._code[number] for number in run if self.lines[number - 1].sign == "+"]
        template = _dedent("\n".join(new_lines))
        removed, added = _starting_in(self.before.tree, run), _starting_in(self.after.tree, run)
        if any(map(is_gap, removed)) or any(_holds_gap(node, run) for node in added):
            raise self._error(run[0], "'...' can be neither added nor removed; make it a context line")
        if not removed and not added:
            change = self._change_of_items(run, template)
        elif all(node.end_lineno in run for node in removed + added):
            change = self._change_of_statements(run, removed, added, template)
        elif _swaps_head(removed, added, run):
            change = Change("header", removed, added, template.strip())
        else:
            raise self._error(run[0], _MARK_WHOLE)
        self.changes.append(change)
        self.removed += change.removed
        self.added += change.added
        self.before.tracked.update(filter(None, [*change.removed, change.anchor, change.owner]))
        self.after.tracked.update(change.added)
        if not change.removed:
            self.after.loose.update(change.added)

    def _change_of_statements(self, run: range, removed: list[Any], added: list[Any], template: str) -> Change:
        if len({node.col_offset for node in removed + added}) > 1 or not _parses(template):
            raise self._error(run[0], _MARK_WHOLE + ", all at one depth")
        is_swap = len(removed) == len(added) == 1 and all(isinstance(node, ast.Expr) for node in removed + added)
        if is_swap and not any(token.kind == "comment" for token in tokens(template)):
            return Change("expression", [removed[0].value], [added[0].value], template.strip())
        for pattern, nodes in ((self.before, removed), (self.after, added)):
            for node in nodes:
                pattern.exact.update([node], statements(node))
        if not removed:
            return self._insertion(run, added, template)
        above = self.lines[run[0] - 1].text.lstrip().startswith("#")
        beside = self.lines[removed[0].end_lineno - 1].text.endswith("# ...")
        return Change("statements", removed, added, template, with_comment_above=above, with_comment_beside=beside)

    def _insertion(self, run: range, added: list[Any], template: str) -> Change:
        """New statements go beside a context statement, or else at the start or the end of their block."""
        owner, block = _block_holding(self.after.tree, added[0])
        side, anchor = _anchor(block[: block.index(added[0])], block[block.index(added[-1]) + 1 :])
        if anchor is None and owner is not self.after.tree and block is getattr(owner, "body", None):
            anchor = owner
        if anchor is not None:
            # The anchor was found in the pattern after. A match is made with the pattern before.
            for node in statements(self.before.tree):
                if self._is_same_statement(node, anchor):
                    return Change("statements", [], added, template, side, node)
        raise self._error(run[0], "new lines need a context statement right above or below them")

    def _is_same_statement(self, before: ast.stmt, after: ast.stmt) -> bool:
        """They start on one line, or else one is a `-` line and the other the `+` line that replaces it."""
        if type(before) is not type(after) or before.col_offset != after.col_offset:
            return False
        first, last = sorted([before.lineno, after.lineno])
        return first == last or all(line.sign != " " for line in self.lines[first - 1 : last])

    def _change_of_items(self, run: range, template: str) -> Change:
        owner, new_owner = _bracket_around(self.before.tree, run), _bracket_around(self.after.tree, run)
        if not (owner and new_owner):
            raise self._error(run[0], _MARK_WHOLE)
        old_items, new_items = items(owner) or [], items(new_owner) or []
        removed = [item for item in old_items if item.lineno in run]
        added = [item for item in new_items if item.lineno in run]
        changed = removed + added
        if not changed or any(item.end_lineno not in run or is_gap(item) for item in changed):
            raise self._error(run[0], _MARK_WHOLE)
        above = [item for item in old_items if item.lineno < run[0]]
        below = [item for item in old_items if item.lineno > run[-1]]
        side, anchor = _anchor(above, below)
        return Change("items", removed, added, template.strip().rstrip(","), side, None if removed else anchor, owner)


Variant = Union[CodeVariant, TextVariant]


def _runs(lines: list[HunkLine]) -> list[range]:
    """Return the runs of changed lines, as ranges of their numbers."""
    runs: list[range] = []
    for number, line in enumerate(lines, 1):
        if line.sign == " ":
            continue
        goes_on = bool(runs) and runs[-1].stop == number
        if goes_on and line.sign == "-" and lines[number - 2].sign == "+":
            # After added lines, a removed line at another depth starts a new run.
            goes_on = _depth(line.text) == _depth(lines[runs[-1].start - 1].text)
        if goes_on:
            runs[-1] = range(runs[-1].start, number + 1)
        else:
            runs.append(range(number, number + 1))
    return runs


def _depth(line: str) -> int:
    return len(line) - len(line.lstrip())


def _holds_gap(node: ast.stmt, run: range) -> bool:
    return is_gap(node) or any(is_gap(inner) and inner.lineno in run for inner in statements(node))


def _swaps_head(removed: list[Any], added: list[Any], run: range) -> bool:
    if len(removed) != 1 or len(added) != 1 or type(removed[0]) is not type(added[0]):
        return False
    return all(isinstance(node, _WITH_HEADS) and node.body[0].lineno > run[-1] for node in removed + added)


def _block_holding(tree: ast.Module, statement: ast.stmt) -> tuple[ast.AST, list[ast.stmt]]:
    for owner in (tree, *statements(tree)):
        for block in blocks(owner):
            if statement in block:
                return owner, block
    raise AssertionError("the statement is not in this tree")


def _carry_bindings(before: ast.Module, after: ast.Module) -> None:
    """Where only a removed line says `($x := f(...))`, the `$x` of the new code must be such a call too."""
    kept = _bindings(after)
    lost = {name: node for name, node in _bindings(before).items() if name not in kept}

    class Carry(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            if node.id not in lost:
                return node
            return ast.copy_location(ast.NamedExpr(node, lost[node.id].value), node)

    if lost:
        Carry().visit(after)


def _bindings(tree: ast.Module) -> dict[str, ast.NamedExpr]:
    found = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.NamedExpr) and node.target.id.startswith(SIGIL):
            found[node.target.id] = node
    return found


def _anchor(above: list[Any], below: list[Any]) -> tuple[str, Any]:
    """Return the side and the node by which new code between these nodes finds its place."""
    if above and not is_gap(above[-1]):
        return "after", above[-1]
    if below and not is_gap(below[0]):
        return "before", below[0]
    if above:
        return "end", None
    return "start", None


def _starting_in(node: ast.AST, run: range) -> list[Any]:
    """Return the outermost statements that start in the run."""
    found: list[Any] = []
    for statement in substatements(node):
        if statement.lineno in run:
            found.append(statement)
        else:
            found += _starting_in(statement, run)
    return found


def _bracket_around(tree: ast.Module, run: range) -> Any:
    """Return the innermost call, signature or literal whose brackets enclose the run, or None."""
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
    """Unlike `textwrap.dedent`, this leaves the lines inside a string alone."""
    lines, in_strings = code.split("\n"), lines_in_strings(code)
    movable = [number for number in range(len(lines)) if lines[number] and number not in in_strings]
    depth = min((_depth(lines[number]) for number in movable), default=0)
    for number in movable:
        lines[number] = lines[number][depth:]
    return "\n".join(lines)
