"""Reads the hunks of a patch file, and sorts them by the file that they are about.

A hunk starts with `@@ [KIND] FILE[: SCOPE] @@ [NOTE]`. This module checks that its lines suit its kind, and adds it to
the `FilePatch` of each file that it names. `variant.py` turns the lines themselves into patterns.
"""

from __future__ import annotations

import ast
import hashlib
import json
import re
from collections import defaultdict
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from diffmend.errors import FormatError, unknown
from diffmend.patchfile.plugin_source import Need, needs_of
from diffmend.patchfile.scripts import ScriptNames, is_picked, matches
from diffmend.patchfile.textfile import Line, checked_path
from diffmend.patchfile.variant import CodeVariant, HunkLine, TextVariant, Variant
from diffmend.system import layout

_OF_A_VARIANT = ("or", "or-each", "or-lacks")
_KINDS = (*_OF_A_VARIANT, "imports", "new", "assumes", "allows", "fixed-if", "conflict-if", "applied-if")
_ONLY_MATCHING = ("or-lacks", "assumes", "allows", "fixed-if", "conflict-if", "applied-if")
_HEAD = re.compile(r"@@\s+(?:(?P<kind>[\w-]+)\s+)?(?P<path>[^\s:]+)(?::\s*(?P<scope>[\w.]+))?\s+@@\s*(?P<note>.*)")


class Evidence(NamedTuple):
    """A `fixed-if`, `conflict-if` or `applied-if` hunk: code whose presence decides the state of the patch."""

    variant: Variant
    note: str


class Assumption(NamedTuple):
    """Something that must be true of a file for the fix to be right. One of the variants must match to show it."""

    variants: list[Variant]
    note: str


class FilePatch:
    """What a patch does to one file."""

    def __init__(self) -> None:
        self.hunks: list[list[Variant]] = []  # the edits, each with its variants
        self.needs: list[Need] = []  # the imports and plugin functions that the new code uses
        self.new_text: str | None = None  # for a file that the patch adds
        self.assumptions: list[Assumption] = []
        self.allowed: list[CodeVariant] = []  # the last statement of each is one that the fix does not depend on
        self.fixed_if: list[Evidence] = []
        self.conflict_if: list[Evidence] = []
        self.applied_if: list[Evidence] = []
        self.features: dict[str, list[str]] = {}  # those in which the fault lies, each with the words that show it
        self.free: set[str] = set()  # values that the user's code may read and set at will
        self.tied: dict[str, str] = {}  # values that only upstream's statements may mention, each with the reason

    @property
    def edits(self) -> bool:
        """Whether the patch changes this file. It may only look at it."""
        return bool(self.hunks or self.needs) or self.new_text is not None

    @property
    def variants(self) -> list[Variant]:
        """The variants of all its edits."""
        found = []
        for variants in self.hunks:
            found += variants
        return found

    @cached_property
    def digest(self) -> str:
        """A digest of what the patch writes into this file. The record holds it, to tell when an upgrade is due."""
        hunks = []
        for variants in self.hunks:
            hunks.append([_signs_and_texts(variant) for variant in variants])
        return hashlib.sha256(json.dumps([hunks, self.needs, self.new_text]).encode()).hexdigest()


def _signs_and_texts(variant: Variant) -> list[tuple[str, str]]:
    return [(line.sign, line.text) for line in variant.lines]


def picked(path: Path, line: Line, column: int, selector: str, scripts: list[str], names: ScriptNames) -> list[str]:
    """Return the scripts that a selector on this line means. Each of its words must mean some script of the patch."""
    if selector in scripts:
        return [selector]
    words = selector.split(",")
    for word in words:
        if not any(matches(script, word.lstrip("!"), names) for script in scripts):
            raise FormatError(path, line.number, f"'Scripts:' does not list what '{word}' means", column + 1)
    return [script for script in scripts if is_picked(script, words, names)]


class HunkReader:
    """Reads the hunks of one patch, in their order, into `files`."""

    def __init__(self, path: Path, scripts: list[str], names: ScriptNames) -> None:
        self.path = path
        self.scripts = scripts
        self.names = names
        self.files: dict[str, FilePatch] = defaultdict(FilePatch)
        self._last_variants: dict[str, list[Variant]] = {}  # for each file, the list that an `or` hunk joins

    def read(self, head: Line, body: list[Line]) -> None:
        lines = self._hunk_lines(body)
        parsed = _HEAD.fullmatch(head.text)
        if not parsed:
            raise FormatError(self.path, head.number, "a hunk starts with '@@ [KIND] FILE[: FUNCTION] @@'")
        kind, selector, scope, note = parsed["kind"] or "", parsed["path"], parsed["scope"] or "", parsed["note"]
        if kind and kind not in _KINDS:
            raise FormatError(self.path, head.number, unknown("kind of hunk", kind, _KINDS), parsed.start("kind") + 1)
        if not lines:
            raise FormatError(self.path, head.number, "the hunk is empty")
        if self.scripts or selector == "*":
            files = picked(self.path, head, parsed.start("path"), selector, self.scripts, self.names)
        else:
            files = [checked_path(self.path, Line(head.number, selector))]

        signs = {line.sign for line in lines}
        is_python = all(file.endswith(".py") for file in files)
        fault = _fault_of_signs(kind, signs, note) or self._fault_of_order(kind, signs, selector, files)
        needs_syntax = kind in ("imports", "or-each", "allows") or scope or (kind != "new" and signs == {"+"})
        if not fault and needs_syntax and not is_python:
            fault = f"{selector} is not Python, so a hunk finds its place by exact lines alone"
        if fault:
            raise FormatError(self.path, head.number, fault)

        if kind == "new":
            for file in files:
                self.files[file].new_text = "".join(line.text + "\n" for line in lines)
        elif kind == "imports":
            self._add_imports(files, lines)
        elif kind == "or-lacks" or not is_python:
            self._add_variant(files, kind, TextVariant(lines, lacking=kind == "or-lacks"), note)
        else:
            variant = CodeVariant(self.path, scope, lines, kind)
            if layout.PATCHES not in self.path.parents:  # a test parses all of our own
                variant.parsed  # noqa: B018 (a mistake in a user's patch should show at once)
            self._add_variant(files, kind, variant, note)

    def _hunk_lines(self, body: list[Line]) -> list[HunkLine]:
        lines: list[HunkLine] = []
        for number, text in body:
            if not text:
                continue
            if text[:2].ljust(2) not in ("  ", "- ", "+ ", "-\t", "+\t"):
                raise FormatError(self.path, number, "a hunk's line starts with '- ', '+ ' or two spaces")
            if re.match(r".\t\S", text) and lines and lines[-1].text[:1].isspace():
                raise FormatError(self.path, number, "this tab may or may not indent the line; write spaces for it", 2)
            lines.append(HunkLine(number, text[0], text[2:]))
        return lines

    def _fault_of_order(self, kind: str, signs: set[str], selector: str, files: list[str]) -> str:
        """Return why this hunk cannot follow those above it, or an empty string."""
        for file in files:
            part, last = self.files[file], self._last_variants.get(file)
            follows_assumption = any(last is each.variants for each in part.assumptions)
            if kind in _OF_A_VARIANT and signs != {" "} and follows_assumption:
                return "this is a variant of the 'assumes' above it, so it only matches"
            if part.new_text is not None or (kind == "new" and part.edits):
                return f"{selector} is new in this patch, so it can have no other hunk"
            if kind in _OF_A_VARIANT and not last:
                return f"'{kind}' gives a variant of a hunk for {selector}, but there is none above it"
        return ""

    def _add_imports(self, files: list[str], lines: list[HunkLine]) -> None:
        needs = []
        for line in lines:
            needs += self._read_import(line)
        for file in files:
            part = self.files[file]
            part.needs = list(dict.fromkeys(part.needs + needs))

    def _read_import(self, line: HunkLine) -> list[Need]:
        try:
            (statement,) = ast.parse(line.text).body
        except (SyntaxError, ValueError):
            statement = ast.Pass()
        if not isinstance(statement, (ast.Import, ast.ImportFrom)) or statement.names[0].name == "*":
            raise FormatError(self.path, line.number, "each line of 'imports' is one import statement, without '*'", 3)
        try:
            return needs_of(statement)
        except LookupError as error:
            raise FormatError(self.path, line.number, str(error), 3) from None

    def _add_variant(self, files: list[str], kind: str, variant: Variant, note: str) -> None:
        for file in files:
            part = self.files[file]
            if kind in _OF_A_VARIANT:
                self._last_variants[file].append(variant)
            elif kind == "allows" and isinstance(variant, CodeVariant):
                part.allowed.append(variant)
            elif kind == "fixed-if":
                part.fixed_if.append(Evidence(variant, note))
            elif kind == "conflict-if":
                part.conflict_if.append(Evidence(variant, note))
            elif kind == "applied-if":
                part.applied_if.append(Evidence(variant, note))
            elif kind == "assumes":
                self._last_variants[file] = [variant]
                part.assumptions.append(Assumption(self._last_variants[file], note))
            else:
                self._last_variants[file] = [variant]
                part.hunks.append(self._last_variants[file])


def _fault_of_signs(kind: str, signs: set[str], note: str) -> str:
    """Return why a hunk of this kind cannot have lines with these signs, or an empty string."""
    if kind in ("imports", "new") and signs != {"+"}:
        return f"every line of '{kind}' starts with '+'"
    if kind in _ONLY_MATCHING and signs != {" "}:
        return f"'{kind}' only matches; it has no '+' or '-' lines"
    if kind == "assumes" and not note:
        return "say after the second '@@' what the fix assumes"
    if kind == "allows" and not note:
        return "say after the second '@@' why the fix is right beside such a statement"
    if not kind and signs == {" "}:
        return "the hunk has no '+' or '-' line"
    return ""
