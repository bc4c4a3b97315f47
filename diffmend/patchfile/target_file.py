"""Reads `target.txt`, which says what a target is, names its scripts, and tells how to recognise copies of them."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from diffmend.errors import FormatError, unknown
from diffmend.patchfile.condition import read_condition
from diffmend.patchfile.scripts import ScriptNames, expanded, is_picked
from diffmend.patchfile.textfile import Line, Message, checked_path, read_lines, read_message

_HEADERS = (
    "Subject Needs Bundled Path Audit Check Export Selftest Script Group Target-Word Script-Word Licence-From Note "
    "Version-Check"
).split()
_FORMATS = ("1", "2")
# What users' files of format 1 may say, and what that is called now.
_FORMER_HEADERS = {"Sign": "Target-Word", "Mark": "Script-Word"}
_MOVED_TOOLS = {
    "diffmend_plugins.dreambooth.check": "diffmend_plugins.tools.check",
    "diffmend_plugins.pyramid_flow.export": "diffmend_plugins.tools.pyramid_flow.export",
}


class Note(NamedTuple):
    """What upstream chose to do in some runs, which `scan` tells of."""

    paths: list[str]
    condition: str
    sentence: str


class Keywords:
    """The words by which a renamed copy of a script is recognised. Each may be a choice, as in `A|B`."""

    def __init__(self, message: Message, names: ScriptNames) -> None:
        words = message.values("Target-Word")
        # Every script of the target has the first kind and none has the second. That tells its copies from other code.
        self.of_target = [word for word in words if not word.startswith("!")]
        self.of_other_code = [word[1:] for word in words if word.startswith("!")]
        self.tell_its_copies = bool(words)
        self._lines = message.values("Script-Word")
        self._names = names
        self._by_path: dict[str, set[str]] = {}

    def of_script(self, path: str) -> set[str]:
        """Return the words that tell this script from its siblings."""
        if path not in self._by_path:
            self._by_path[path] = set()
            for selector, word in map(str.split, self._lines):
                if is_picked(path, selector.split(","), self._names):
                    self._by_path[path].add(word)
        return self._by_path[path]


class TargetFile:
    """The user's own `target.txt` takes the place of ours. The names of scripts stay, since our patches use them."""

    def __init__(self) -> None:
        self.message = Message({}, "")
        self.bundled: Path | None = None
        self.scripts: dict[str, str] = {}
        self.groups: ScriptNames = {}
        self.script_names: ScriptNames = {}  # of both
        self.notes: list[Note] = []

    def read(self, path: Path) -> None:
        self.message = read_message(path, read_lines(path), _HEADERS, _FORMATS, _FORMER_HEADERS)
        for line in self.message.lines("Script-Word"):
            if len(line.text.split()) != 2:
                raise FormatError(path, line.number, "'Script-Word:' takes some scripts, or a glob, and one word")
        audit = self.message.words("Audit")
        if len(audit) == 1:
            raise FormatError(path, audit[0].number, "'Audit:' takes a module and globs of scripts")
        self.bundled = None
        if self.message.text("Bundled"):
            self.bundled = path.parent / self.message.text("Bundled")
            if not self.bundled.is_dir():
                raise FormatError(path, self.message.lines("Bundled")[0].number, f"there is no folder {self.bundled}")
        for line in self.message.lines("Script"):
            self._add_script(path, line)
        for line in self.message.lines("Group"):
            self._add_group(path, line)
        self.notes = [self._note(path, line) for line in self.message.lines("Note")]

    def _note(self, path: Path, line: Line) -> Note:
        scripts, _, rest = line.text.partition(": ")
        condition, _, sentence = rest.partition(" # ")
        if not sentence:
            raise FormatError(path, line.number, "'Note:' takes `SCRIPTS: CONDITION  # SENTENCE`")
        try:
            read_condition(condition.strip())
        except ValueError as error:
            raise FormatError(path, line.number, str(error)) from None
        return Note(expanded(scripts.split(","), self.script_names), condition.strip(), sentence)

    def _add_script(self, path: Path, line: Line) -> None:
        words = line.text.split()
        if len(words) != 2:
            raise FormatError(path, line.number, "'Script:' takes a name and an upstream path")
        name, upstream_path = words
        self.scripts[name] = checked_path(path, Line(line.number, upstream_path))
        self.script_names[name] = [upstream_path]

    def _add_group(self, path: Path, line: Line) -> None:
        words = line.text.replace(",", " ").split()
        if len(words) < 2:
            raise FormatError(path, line.number, "'Group:' takes a name, and then scripts or groups that stand above")
        name, *members = words
        for member in members:
            if member.lstrip("!") not in self.script_names:
                raise FormatError(path, line.number, unknown("script or group", member, self.script_names))
        # Several lines may fill one group.
        self.groups[name] = expanded([*self.groups.get(name, []), *members], self.script_names)
        self.script_names[name] = self.groups[name]

    @property
    def tools(self) -> dict[str, str]:
        modules = {}
        for name in ("Check", "Export", "Selftest"):
            module = self.message.text(name)
            modules[name.lower()] = _MOVED_TOOLS.get(module, module)
        audit = self.message.words("Audit")
        modules["audit"] = audit[0].text if audit else ""
        return modules

    @property
    def audited(self) -> list[str]:
        return [word.text for word in self.message.words("Audit")[1:]]
