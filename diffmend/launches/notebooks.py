"""Follows a Jupyter or Colab notebook from its first cell to its last, without running it.

Commands are `!` lines, `%run` and `%%bash` cells. `%cd` and `%env` change what they get, and so do Python's variables,
which IPython fills into a command as `{name}` or `$name`. A variable is known if a cell plainly sets it to a literal.
"""

from __future__ import annotations

import ast
import json
import re
import shlex
from pathlib import Path

from diffmend.launches.lexer import NotUnderstood
from diffmend.launches.shell import Call, Place, Shell, read_text
from diffmend.launches.variables import UNKNOWN_OUTPUT
from diffmend.syntax.source import parse
from diffmend.system.launcher import DEFAULT_CONFIGURATION

_SIZE_LIMIT = 64 * 1024 * 1024  # outputs make a notebook large
_MAGIC = re.compile(r"(?m)^([ \t]*)(?:\w+ *= *)?([!%](?:.*\\\n)*.*)")
_STAND_IN = "_diffmend_magic"  # a call that takes the place of such a line, so that the cell parses
_IN_COMMAND = re.compile(r"(?<![${])\{([^{}]+)\}(?!\})|(?<!\$)\$(\w+)")
_TRAINS = re.compile(r"\.backward\(|notebook_launcher\(")
_STARTS_PYTHON = re.compile(r"(?s)(?:subprocess\.\w+|Popen|\.system)\(")


def follow_notebook(file: Path, shell: Shell) -> None:
    notebook = _Notebook(shell)
    for number, text in _code_cells(file):
        shell.texts.append(text)
        place = Place(file, 1, number)
        try:
            notebook.follow(text, place)
        except NotUnderstood as error:
            shell.calls.append(Call(place, [], "", str(error)))


def _code_cells(file: Path) -> list[tuple[int, str]]:
    try:
        cells = enumerate(json.loads(read_text(file, _SIZE_LIMIT))["cells"], 1)
        return [(number, "".join(cell["source"])) for number, cell in cells if cell["cell_type"] == "code"]
    except (ValueError, KeyError, TypeError):
        raise NotUnderstood("it is no notebook of format 4; open it in Jupyter, and save it again") from None


class _Notebook:
    def __init__(self, shell: Shell) -> None:
        self.shell = shell
        self.values: dict[str, str] = {}  # of Python's variables; an unknown one has `$name`

    def follow(self, text: str, place: Place) -> None:
        text = text.replace("\r\n", "\n").lstrip("\n")
        first_line, _, rest = text.partition("\n")
        if re.match(r"%%(bash|sh|shell|script (ba)?sh)\b", first_line):
            self.shell.follow_text(f"(\n{rest}\n)", place)
            return
        if _TRAINS.search(text):
            raise NotUnderstood("it holds training code of its own; save that as a .py file, and scan it")
        if first_line.startswith(("%%writefile", "%%file")):
            self.shell.written.append(first_line.split()[-1].strip("'\""))
            if re.search(r"\.py\b", rest):
                raise NotUnderstood("it writes a file that names a script; save that file, and scan it")
        if not first_line.startswith("%%") or first_line.startswith(("%%time", "%%capture")):
            self._follow_python(text, place)

    def _follow_python(self, text: str, place: Place) -> None:
        code = _MAGIC.sub(lambda found: f"{found[1]}{_STAND_IN}({found[2]!r})", text)
        try:
            statements = parse(code).body
        except (SyntaxError, ValueError):
            if re.search(r"\.py\b", text):
                raise NotUnderstood("it does not parse as Python") from None
            self.values = {name: f"${name}" if name in text else value for name, value in self.values.items()}
            return
        for statement in statements:
            self._statement(statement, place)
        if _STARTS_PYTHON.search(text) and re.search(r"\.py\b|accelerate|torchrun", text):
            raise NotUnderstood("Python code puts its command together; give that command to scan --")

    def _statement(self, statement: ast.stmt, place: Place) -> None:
        """What is set within a block may or may not be set, so it becomes unknown."""
        nodes = sorted(ast.walk(statement), key=lambda node: getattr(node, "lineno", 0))
        plain = statement.targets if isinstance(statement, ast.Assign) else []
        value = self._value(statement.value) if isinstance(statement, ast.Assign) else None
        for node in nodes:
            if not isinstance(getattr(node, "ctx", None), ast.Store):
                continue
            known = value if node in plain else None
            if isinstance(node, ast.Name):
                self.values[node.id] = f"${node.id}" if known is None else known
            elif isinstance(node, ast.Subscript) and getattr(node.value, "attr", "") == "environ":
                name = self._value(getattr(node.slice, "value", None) if _is_index(node.slice) else node.slice) or ""
                self._export(name, f"${name}" if known is None else known)
        for node in nodes:
            self._forget_what_it_may_set(node)
            if isinstance(node, ast.Call) and getattr(node.func, "id", "") == _STAND_IN:
                self._magic(ast.literal_eval(node.args[0]), place)
            elif isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "chdir" and node.args:
                self.shell.follow_text(f"cd {shlex.quote(self._value(node.args[0]) or UNKNOWN_OUTPUT)}", place)

    def _forget_what_it_may_set(self, node: ast.AST) -> None:
        """Imports and calls set variables, and write files, without an assignment."""
        if isinstance(node, ast.ImportFrom):
            imported = [alias.asname or alias.name for alias in node.names]
            self.values.update({name: f"${name}" for name in (self.values if "*" in imported else imported)})
        elif isinstance(node, ast.Call):
            function = getattr(node.func, "attr", "") or getattr(node.func, "id", "")
            is_of_environ = getattr(getattr(node.func, "value", None), "attr", "") == "environ"
            if (is_of_environ and function in ("update", "pop", "clear")) or function in ("putenv", "load_dotenv"):
                self.shell.variables.forget(self.shell.variables.exported)
            elif function in ("open", "Path") and node.args:
                self.shell.written.append(self._value(node.args[0]) or "")
            elif function == "write_basic_config":
                self.shell.written.append(DEFAULT_CONFIGURATION)

    def _value(self, node: ast.AST | None) -> str | None:
        if isinstance(node, ast.Constant):
            return str(node.value)
        if isinstance(node, ast.Name):
            return self.values.get(node.id)
        if isinstance(node, ast.FormattedValue) and node.conversion == -1 and not node.format_spec:
            return self._value(node.value)
        if isinstance(node, ast.JoinedStr):
            pieces = list(map(self._value, node.values))
            return None if None in pieces else "".join(filter(None, pieces))
        return None

    def _export(self, name: str, value: str) -> None:
        self.shell.variables.set(name, [value])
        self.shell.variables.exported.add(name)

    def _magic(self, line: str, place: Place) -> None:
        line = _IN_COMMAND.sub(self._filled_in, line.replace("\\\n", " "))
        line = re.sub(r"^%time +", "", line)
        name, _, rest = line.partition(" ")
        if line.startswith("!"):  # each has a shell of its own, so `!cd` and `!export` do not last
            self.shell.follow_text(f"(\n{line.lstrip('!')}\n)", place)
        elif name == "%cd":
            self.shell.follow_text(f"cd {rest.replace('-q ', '')}", place)
        elif name == "%run":
            self.shell.follow_text(f"python {rest}", place)
        elif name in ("%env", "%set_env"):
            setting = re.fullmatch(r"\s*(\w+)[= ](.*)", rest)
            if setting:
                self._export(setting[1], setting[2].strip())

    def _filled_in(self, found: re.Match[str]) -> str:
        """A `$name` that Python does not have is left to the shell. Braces may hold any expression."""
        if found[2]:
            return self.values.get(found[2], found[0])
        if found[1].isidentifier():
            return self.values.get(found[1], f"${found[1]}")
        return UNKNOWN_OUTPUT if re.match(r"[A-Za-z_]", found[1]) else found[0]


def _is_index(node: ast.AST) -> bool:
    """Python 3.8 wraps a subscript in a node of its own."""
    return type(node).__name__ == "Index"
