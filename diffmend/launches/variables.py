"""Holds what a shell knows at one point of a script, and fills its variables into words.

A value that the text does not settle stays in the word as `$NAME`. The rest of `scan` takes any value with a `$` for
unknown, so it is carried along like any other text.
"""

from __future__ import annotations

import os
import re
from typing import Iterable, Sequence

from diffmend.launches.lexer import OUTPUT, TEXT, NotUnderstood, Part, parts_of_text

UNKNOWN_OUTPUT = "$(...)"  # never the command itself, which may hold a password
ARGUMENTS, FOLDER, OWN_FILE = "@", "PWD", "0"
ANY_OTHER = "any other"  # among the values once a variable that the text never names may have been set
_LONGEST_VALUE = 100_000
_VARIABLE = re.compile(r"(?s)(\w+|[@*])(?:\[([@*]|\d+)\])?(?:(:?[-=+?])(.*))?")
_OWN_FOLDER = re.compile(r"(?s)(cd|dirname|realpath|readlink)\b.*(\$\{?0\b|BASH_SOURCE)(?P<rest>.*)")
# A cluster sets these for each job, so a script's default for one says nothing.
_OF_A_CLUSTER = re.compile(r"(SLURM|PBS|LSB|OMPI|SM|PET)_\w+|WORLD_SIZE|(\w+_)?RANK")


class Variables:
    """Each value is a list, as an array's is. One that is missing is unknown."""

    def __init__(self, values: dict[str, list[str]], exported: Iterable[str], notes: list[str]) -> None:
        self.values = values
        self.exported = set(exported)
        self.notes = notes  # of what was assumed; all copies share the list

    def copy(self) -> Variables:
        return Variables(dict(self.values), self.exported, self.notes)

    def text_of(self, name: str) -> str:
        return " ".join(self.values.get(name, [f"${name}"]))

    def set(self, name: str, items: list[str]) -> None:
        if sum(map(len, items)) + len(items) > _LONGEST_VALUE:
            raise NotUnderstood(f"{name} grows past the limit of {_LONGEST_VALUE:,} characters")
        self.values[name] = items

    def forget(self, names: Iterable[str]) -> None:
        """The variable has some value, so a default no longer applies to it."""
        for name in names:
            self.values[name] = [f"${name}"]

    def forget_all(self) -> None:
        """Something that cannot be read may have set any variable."""
        self.forget({ANY_OTHER, *self.values} - {FOLDER, OWN_FILE, ARGUMENTS, "BASH_SOURCE", "HOME"})

    def differences(self, other: Variables) -> list[str]:
        return [name for name in {*self.values, *other.values} if self.values.get(name) != other.values.get(name)]

    def text(self, parts: Sequence[Part]) -> str:
        """Return a word as an assignment takes it, which is without splitting."""
        return "".join(" ".join(self._items(part)) for part in _with_home(parts))

    def words(self, parts: Sequence[Part]) -> list[str]:
        """Return the arguments that one word becomes."""
        words: list[str] = []
        is_open = False  # whether the next piece goes on with the last word
        for part in _with_home(parts):
            splits = part.kind != TEXT and not part.is_quoted
            pieces = re.split(r"\s+", " ".join(self._items(part))) if splits else self._items(part)
            for index, piece in enumerate(pieces):
                if is_open and index == 0:
                    words[-1] += piece
                elif piece or not splits:
                    words.append(piece)
                    is_open = True
                else:
                    is_open = False
        return words

    def _items(self, part: Part) -> list[str]:
        if part.kind == TEXT:
            return [part.text]
        if part.kind == OUTPUT:
            return [self._output(part.text.strip())]
        found = _VARIABLE.fullmatch(part.text)
        if not found:  # such as ${NAME%.txt}
            return ["$" + "".join(re.findall(r"\w+", part.text)[:1] or ["_"])]
        name, index, operator, other = found.groups("")
        items = self._value(name, index)
        if operator and operator[-1] != "?":
            return self._with_operator(name, items, operator, other)
        return [f"${name}"] if items is None else items

    def _value(self, name: str, index: str) -> list[str] | None:
        if name.isdecimal() and name != OWN_FILE:
            items, index = self.values.get(ARGUMENTS), str(int(name) - 1)
        else:
            items = self.values.get(ARGUMENTS if name == "*" else name)
        if items is None or name in "@*" or index in ("@", "*"):
            return items
        at = int(index or 0)
        if any(item.startswith("$") for item in items[:at]):  # which may stand for several items
            return [f"${name}"]
        return items[at : at + 1] or [""]

    def _with_operator(self, name: str, items: list[str] | None, operator: str, other: str) -> list[str]:
        """Work out `${NAME:-DEFAULT}`, `${NAME:=DEFAULT}` or `${NAME:+OTHER}`."""
        if items is None and (_OF_A_CLUSTER.fullmatch(name) or ANY_OTHER in self.values):
            return [f"${name}"]
        if operator.endswith("+"):
            if items is None or "".join(items).startswith("$"):
                return [f"${name}"]
            return [self.text(parts_of_text(other)) if any(items) else ""]
        if items and any(items):
            return items
        if items is None:
            self.notes.append(f"${name} is taken at its default; for another value, give scan -- your whole command")
        default = [self.text(parts_of_text(other))]
        if operator.endswith("="):
            self.set(name, default)
        return default

    def _output(self, command: str) -> str:
        """Only the usual ways to ask for a folder are known."""
        if command == "pwd":
            return self.text_of(FOLDER)
        found = _OWN_FOLDER.fullmatch(command)
        if not found or OWN_FILE not in self.values or command.count("dirname") != 1:
            return UNKNOWN_OUTPUT
        return os.path.join(os.path.dirname(self.text_of(OWN_FILE)), *re.findall(r"\.\.", found["rest"]))


def _with_home(parts: Sequence[Part]) -> Sequence[Part]:
    first = parts[0] if parts else Part(TEXT, "", True)
    if first.kind == TEXT and not first.is_quoted and re.match(r"~(/|$)", first.text):
        return [first._replace(text=os.path.expanduser(first.text)), *parts[1:]]
    return parts
