"""Follows a shell script from top to bottom without running it, and lists the programs that it would start.

Every branch is taken. A variable keeps its value after a choice or a loop only if that value is the same on all paths.
Functions, `source`, `eval`, `bash -c` and other shell scripts are followed with the values that they would get.
"""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.launches.lexer import NotUnderstood, Token
from diffmend.launches.parser import CHOICE, FUNCTION, LOOP, SUBSHELL, Block, Node, Simple, parse
from diffmend.launches.variables import ANY_OTHER, ARGUMENTS, FOLDER, OWN_FILE, UNKNOWN_OUTPUT, Variables
from diffmend.system.launcher import program_name

SUFFIXES = (".sh", ".bash", ".zsh", ".sbatch", ".slurm")
_SHELLS = ("sh", "bash", "dash", "ksh", "zsh", "sbatch")
_DECLARING = ("export", "local", "declare", "readonly", "typeset")
_WRAPPERS = ("srun", "nohup", "time", "env", "exec", "sudo", "timeout", "mpirun", "singularity", "apptainer", "docker")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)(\+?)=")
# What activates an environment sets no flags of a trainer.
_ACTIVATES = re.compile(r"activate|conda|mamba|pyenv|\.bashrc|profile|/etc/|\.zshrc")
_SIZE_LIMIT, _MOST_STEPS = 1024 * 1024, 100_000


class Place(NamedTuple):
    file: Path | None  # None for a command that was typed
    line: int
    cell: int = 0  # in a notebook, counted from 1

    @property
    def in_words(self) -> str:
        """The place within its file, or an empty string for the file as a whole."""
        if self.cell:
            return f"cell {self.cell}"
        return f"line {self.line}" if self.line else ""


class Call(NamedTuple):
    place: Place
    words: list[str]  # the exported variables, as `NAME=VALUE`, and then the program with its arguments
    folder: str  # in which it starts; it has a `$` if that is not known
    problem: str = ""  # why a script that it starts could not be followed


def read_text(file: Path, limit: int = _SIZE_LIMIT) -> str:
    try:
        if file.stat().st_size > limit:
            raise NotUnderstood(f"it is over the limit of {limit >> 20} MiB")
        text = file.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise NotUnderstood(f"it cannot be read ({error.strerror})") from None
    if "\0" in text:
        raise NotUnderstood("it is not UTF-8 text; save it as UTF-8")
    return text


def is_shell_script(file: Path) -> bool:
    if file.suffix.lower() in SUFFIXES:
        return True
    if file.suffix.lower() == ".py" or not os.path.isfile(file) or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as stream:
        return bool(re.match(rb"#!.*\b(ba|z|da|k)?sh\b", stream.readline(200)))


class Shell:
    def __init__(self, folder: Path) -> None:
        self.calls: list[Call] = []
        self.texts: list[str] = []  # all that was read, for the secrets in it
        self.notes: list[str] = []
        self.written: list[str] = []  # the files that output is sent to
        known = {FOLDER: [str(folder.absolute())], "HOME": [os.path.expanduser("~")]}
        self.variables = Variables(known, (), self.notes)
        self._functions: dict[str, tuple[list[Node], Path | None]] = {}
        self._file: Path | None = None  # whose lines are being followed
        self._place: Place | None = None  # of a command whose text is being followed, as under `eval`
        self._wrapper: list[str] = []  # such as `srun`, where that has started this shell
        self._outer_values: dict[str, list[str] | None] = {}  # of the present function's own variables
        self._exports_all = False  # after `set -a`
        self._steps = 0

    def follow_file(self, file: Path) -> None:
        outer = self._file, self._place
        self._file, self._place = file, None
        try:
            self._follow_text(read_text(file))
        finally:
            self._file, self._place = outer

    def follow_text(self, text: str, place: Place) -> None:
        """All commands of the text count as standing at this place."""
        outer, self._place = self._place, place
        try:
            self._follow_text(text)
        finally:
            self._place = outer

    def start(self, file: Path) -> None:
        self.variables.values[OWN_FILE] = self.variables.values["BASH_SOURCE"] = [str(file.absolute())]
        self.follow_file(file)

    def _follow_text(self, text: str) -> None:
        self.texts.append(text)
        self._follow(parse(text))

    def _follow(self, nodes: Sequence[Node]) -> None:
        for node in nodes:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise NotUnderstood(f"it is over the limit of {_MOST_STEPS:,} commands")
            if isinstance(node, Simple):
                self._simple(node)
            else:
                self._block(node)

    def _block(self, block: Block) -> None:
        if block.kind == FUNCTION:
            self._functions[block.name] = block.bodies[0], self._file
        elif block.kind == SUBSHELL:
            self._apart(block.bodies[0])
        elif block.kind == CHOICE:
            self._choose(block.bodies)
        elif block.kind == LOOP:
            self._loop(block)
        else:
            self._follow(block.bodies[0])

    def _apart(self, nodes: Sequence[Node]) -> Variables:
        """Follow the commands on a copy of the variables, and return that copy."""
        before, self.variables = self.variables, self.variables.copy()
        self._follow(nodes)
        after, self.variables = self.variables, before
        return after

    def _choose(self, branches: Sequence[Sequence[Node]]) -> None:
        first, *others = [self._apart(branch) for branch in branches]
        for other in others:
            first.forget(first.differences(other))
            first.exported |= other.exported
        self.variables = first

    def _loop(self, block: Block) -> None:
        """What one round changes is unknown in the next, so rounds are tried until they change nothing more."""
        self.variables.forget([block.name] if block.name else [])
        known_calls = len(self.calls)
        changed: set[str] = set()
        while True:
            more = set(self.variables.differences(self._apart(block.bodies[0]))) - changed
            if not more:
                return
            del self.calls[known_calls:]
            changed |= more
            self.variables.forget(more)

    def _simple(self, command: Simple) -> None:
        for head, items in command.arrays.items():
            name = head.rstrip("+=")
            earlier = self.variables.values.get(name, []) if head.endswith("+=") else []
            self.variables.set(name, earlier + self._expanded(items))
        self.written += self._expanded(command.outputs)
        tokens = command.words
        if tokens and tokens[0].text in _DECLARING:
            if tokens[0].text != "export":
                self._keep_outer_values(tokens[1:])
            self._declare(tokens[1:], exports=tokens[0].text == "export" or "-x" in self._expanded(tokens[1:2]))
            return
        count = next((at for at, token in enumerate(tokens) if not _ASSIGNMENT.match(token.text)), len(tokens))
        settings, words = tokens[:count], self._expanded(tokens[count:])
        if not words:
            self._declare(settings, exports=False)
            return
        place = self._place or Place(self._file, tokens[0].line)
        if words[0] == "eval" and "".join(words[1:]).startswith("$"):  # the text is not known
            if words[1:] == [UNKNOWN_OUTPUT] and _ACTIVATES.search(tokens[-1].text):
                return
            self.variables.forget_all()
        if words[0] in (*self._functions, "source", ".", "eval"):  # which see the settings as variables
            self._declare(settings, exports=True)
            self._builtin(words, place)
            self.variables.forget(re.split(r"\W", token.text)[0] for token in settings)
        elif not self._builtin(words, place):
            self._call([*(self.variables.text(token.parts) for token in settings), *words], place)

    def _keep_outer_values(self, tokens: Sequence[Token]) -> None:
        """What a function declares is its own, and the outer value comes back when it ends."""
        for token in tokens:
            name = re.split(r"\W", token.text)[0]
            self._outer_values.setdefault(name, self.variables.values.get(name))

    def _expanded(self, tokens: Sequence[Token]) -> list[str]:
        words = []
        for token in tokens:
            words += self.variables.words(token.parts)
        return words

    def _declare(self, tokens: Sequence[Token], exports: bool) -> None:
        for token in tokens:
            found = _ASSIGNMENT.match(token.text)
            if found:
                first = token.parts[0]
                value = self.variables.text([first._replace(text=first.text[found.end() :]), *token.parts[1:]])
                earlier = self.variables.text_of(found[1]) if found[2] else ""
                self.variables.set(found[1], [earlier + value])
                names = [found[1]]
            else:
                names = self._declare_words(self._expanded([token]))
            if exports or self._exports_all:
                self.variables.exported.update(names)

    def _declare_words(self, words: Sequence[str]) -> list[str]:
        """Follow the likes of `export NAME`, `export "NAME=1"` or `export $(cat .env)`. Return the names."""
        names = []
        for word in words:
            name, is_assigned, value = word.partition("=")
            if "$" in name:
                self.variables.forget_all()
            elif not name.startswith("-"):
                names.append(name)
                if is_assigned:
                    self.variables.set(name, [value])
        return names

    def _builtin(self, words: list[str], place: Place) -> bool:
        """Follow a command that works on this very shell. Return False if it is none."""
        program, *arguments = words
        variables = self.variables
        if program in self._functions:
            self._call_function(program, arguments)
        elif program in ("cd", "pushd", "popd"):
            paths = [word for word in arguments if word not in ("--", "-P", "-L")]
            path = paths[0] if paths else variables.text_of("HOME")
            variables.set(FOLDER, ["$OLDPWD" if program == "popd" or path == "-" else self._path(path)])
        elif program in ("source", ".") and arguments:
            self._source(arguments[0], place)
        elif program == "eval":
            self.follow_text(" ".join(arguments), place)
        elif program == "unset":
            variables.values.update({name: [""] for name in arguments})
            variables.exported.difference_update(arguments)
        elif program in ("read", "getopts", "mapfile", "let", "printf"):
            variables.forget(re.split(r"\W", word)[0] for word in arguments if program != "printf" or "-v" in words)
        elif re.match(r"\w+\[.*\]\+?=", program):  # one item of an array
            variables.forget([program.partition("[")[0]])
        elif program == "set" and re.search(r"(^| )-\w*a|-o allexport", " ".join(arguments)) and "--" not in arguments:
            self._exports_all = True
        elif program == "shift" or (program == "set" and "--" in arguments):
            variables.forget([ARGUMENTS])
        else:
            return False
        return True

    def _path(self, name: str) -> str:
        return name if name.startswith("$") else os.path.normpath(os.path.join(self.variables.text_of(FOLDER), name))

    def _call_function(self, name: str, arguments: list[str]) -> None:
        caller = self._file, self._outer_values
        body, self._file = self._functions[name]
        self._outer_values = {ARGUMENTS: self.variables.values.get(ARGUMENTS)}
        self.variables.set(ARGUMENTS, arguments)
        self._follow(body)
        for variable, items in self._outer_values.items():
            self.variables.values.pop(variable, None)
            if items is not None:
                self.variables.set(variable, items)
        self._file, self._outer_values = caller

    def _source(self, name: str, place: Place) -> None:
        if _ACTIVATES.search(name):
            return
        if os.path.isfile(self._path(name)):
            self.follow_file(Path(self._path(name)))
            return
        self.notes.append(f"{name} is not here, so the variables that line {place.line} may set with it are unknown")
        self.variables.forget_all()

    def _call(self, words: list[str], place: Place) -> None:
        exported = [f"{name}={self.variables.text_of(name)}" for name in sorted(self.variables.exported)]
        call = Call(place, [*exported, *self._wrapper, *words], self.variables.text_of(FOLDER))
        at = self._shell_at(words)
        if at is None:
            self.calls.append(call)
            return
        outer = self.variables, self._wrapper, self._functions
        try:
            self._start_shell(words[:at], words[at:], place)
        except NotUnderstood as error:
            self.calls.append(call._replace(problem=str(error)))
        finally:
            self.variables, self._wrapper, self._functions = outer

    def _shell_at(self, words: Sequence[str]) -> int | None:
        """Return where the words start another shell, by its name or by that of a script."""
        plain = [at for at, word in enumerate(words) if not _ASSIGNMENT.match(word)]
        is_wrapped = plain and program_name(words[plain[0]]) in _WRAPPERS
        for at in plain if is_wrapped else plain[:1]:
            word = words[at]
            if word.endswith(".py"):
                break
            is_script = word.lower().endswith(SUFFIXES) or ("./" in word and is_shell_script(Path(self._path(word))))
            if is_script or program_name(word) in _SHELLS:
                return at
        return None

    def _start_shell(self, before: list[str], words: list[str], place: Place) -> None:
        """The new shell gets the exported variables, and those that stand before the command."""
        inherited = self.variables.exported | {FOLDER, "HOME", ANY_OTHER}
        values = {name: items for name, items in self.variables.values.items() if name in inherited}
        self.variables, self._functions = Variables(values, self.variables.exported, self.notes), {}
        for word in before:
            found = _ASSIGNMENT.match(word)
            if found:
                self.variables.set(found[1], [word[found.end() :]])
                self.variables.exported.add(found[1])
            else:
                self._wrapper = [*self._wrapper, word]
        for flag, text in zip(words, [*words[1:], ""]):
            if flag.startswith("--wrap") or (program_name(words[0]) in _SHELLS and re.fullmatch(r"-\w*c", flag)):
                return self.follow_text(flag.partition("=")[2] or text, place)
            if is_shell_script(Path(self._path(flag))) and program_name(flag) not in _SHELLS:
                return self._start_script(flag, words[words.index(flag) + 1 :])
        raise NotUnderstood(f"it is not clear what `{program_name(words[0])}` starts")

    def _start_script(self, name: str, arguments: list[str]) -> None:
        file = Path(self._path(name))
        if not os.path.isfile(file):
            raise NotUnderstood(f"there is no file {name}; check the path")
        self.variables.set(ARGUMENTS, arguments)
        try:
            self.start(file)
        except NotUnderstood as error:
            raise NotUnderstood(f"{name}: {error}") from None
