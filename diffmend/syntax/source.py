"""`Source` holds the text of one file, its syntax tree, and the offsets that lead from one to the other.

diffmend finds code in the syntax tree but changes the text, so that comments, layout and line ends stay as they are.
"""

from __future__ import annotations

import ast
import io
import re
import sys
import tokenize
import warnings
from bisect import bisect_right
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Iterator

from diffmend.errors import Conflict

NEWLINE = re.compile(r"\r\n|\r|\n")


def decode(path: str, data: bytes) -> tuple[str, str]:
    """Read a file as Python would. Return its text, and the encoding under which `encode` gives the same bytes."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        text = data.decode(encoding, "surrogateescape")
        is_reversible = encode(text, encoding) == data
    except (SyntaxError, LookupError, UnicodeError):
        is_reversible = False
    if not is_reversible:
        raise Conflict(f"{path}:1: cannot be read and written back in its encoding; save it as UTF-8")
    return text, encoding


def encode(text: str, encoding: str) -> bytes:
    return text.encode(encoding, "surrogateescape")


def parse(text: str) -> ast.Module:
    with _quiet():
        return ast.parse(text.replace("\r\n", "\n").replace("\r", "\n"))


@contextmanager
def _quiet() -> Iterator[None]:
    """Upstream's invalid escapes are not ours to warn about."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


class Source:
    def __init__(self, path: str, text: str) -> None:
        self.path = path
        self.text = text
        self.flags_module: Source | None = None  # the module beside a script that declares the script's flags
        self.memo: dict[object, Any] = {}  # what other modules have worked out from this text

    @cached_property
    def tree(self) -> ast.Module:
        with self._as_conflict():
            return parse(self.text)

    @cached_property
    def code(self) -> str:
        """The text without white space and without comment lines. Searches for a word look here."""
        lines = [line for line in self.text.splitlines() if not line.lstrip().startswith("#")]
        return "".join("".join(lines).split())

    def compile(self) -> None:
        """Raise Conflict for the errors that parsing lets through, such as a repeated keyword."""
        with self._as_conflict(), _quiet():
            compile(self.tree, "<source>", "exec", dont_inherit=True)

    @contextmanager
    def bounded(self) -> Iterator[None]:
        """Wrap code that walks the syntax tree. A tree that is deeper than Python's stack becomes a conflict."""
        try:
            yield
        except RecursionError:
            advice = "split its longest chain of `elif` or of operators"
            raise self.conflict(
                1, f"the code is nested some hundred levels deep, which is over the limit; {advice}"
            ) from None

    @contextmanager
    def _as_conflict(self) -> Iterator[None]:
        try:
            yield
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line = getattr(error, "lineno", None) or 1
            reason = getattr(error, "msg", None) or repr(error)[:80]
            python = f"{sys.version_info[0]}.{sys.version_info[1]}"
            raise self.conflict(line, f"does not parse with Python {python} ({reason}); mend that first") from None

    @cached_property
    def starts(self) -> list[int]:
        """The offset of each line, and then the length of the text."""
        return [0, *(found.end() for found in NEWLINE.finditer(self.text)), len(self.text)]

    @cached_property
    def eol(self) -> str:
        """The line end that most of the file's lines have."""
        crlf, lf = self.text.count("\r\n"), self.text.count("\n")
        if 2 * crlf > lf:
            return "\r\n"
        if not lf and "\r" in self.text:
            return "\r"
        return "\n"

    @cached_property
    def indent_unit(self) -> str:
        for node in self.tree.body:
            body = getattr(node, "body", None)
            if body and body[0].lineno > node.lineno and self.indent(body[0].lineno):
                return self.indent(body[0].lineno)
        return "    "

    def lines(self, first: int, last: int) -> str:
        return self.text[self.starts[first - 1] : self.starts[last]]

    def line(self, number: int) -> str:
        return self.lines(number, number).rstrip("\r\n")

    def stripped_lines(self) -> list[str]:
        """Return every line without the white space at its end."""
        return [self.line(number).rstrip() for number in range(1, len(self.starts))]

    def indent(self, number: int) -> str:
        line = self.line(number)
        return line[: len(line) - len(line.lstrip(" \t"))]

    def line_at(self, offset: int) -> int:
        return min(bisect_right(self.starts, offset), len(self.starts) - 1)

    def offset(self, line: int, column: int) -> int:
        # `ast` counts columns in UTF-8 bytes.
        return self.starts[line - 1] + len(self.line(line).encode()[:column].decode())

    def span(self, node: Any) -> tuple[int, int]:
        """Return the offsets at which a node starts and ends. A definition starts at its first decorator."""
        start = self.offset(node.lineno, node.col_offset)
        if getattr(node, "decorator_list", None):
            start = self.text.rindex("@", 0, self.span(node.decorator_list[0])[0])
        return start, self.offset(node.end_lineno, node.end_col_offset)

    def text_of(self, node: ast.AST) -> str:
        start, end = self.span(node)
        return self.text[start:end]

    def conflict(self, line: int, message: str) -> Conflict:
        return Conflict(f"{self.path}:{line}: {message}")
