"""Works out which scripts a patch means by a name, a path or a glob.

A target's `target.txt` gives each of its scripts a short name, and names groups of them. A patch lists its scripts
by those names, and picks some of them for one hunk or header with a selector such as `flux2,!img2img`.
"""

from __future__ import annotations

from fnmatch import fnmatchcase
from typing import Dict, List, Sequence

ScriptNames = Dict[str, List[str]]  # the upstream paths that each name of a script or group stands for


def matches(path: str, word: str, names: ScriptNames) -> bool:
    """Whether this name, path or glob means this path."""
    if word in names:
        return path in names[word]
    return path == word or fnmatchcase(path, word)


def is_picked(path: str, words: Sequence[str], names: ScriptNames) -> bool:
    """A word that starts with "!" leaves scripts out. If all words do, they leave them out of all scripts."""
    wanted = []
    for word in words:
        if not word.startswith("!"):
            wanted.append(word)
        elif matches(path, word[1:], names):
            return False
    return not wanted or any(matches(path, word, names) for word in wanted)


def expanded(words: Sequence[str], names: ScriptNames) -> list[str]:
    """Return the paths that a list of names and paths stands for. `!name` takes out what was listed before it."""
    paths: list[str] = []
    for word in words:
        if word.startswith("!"):
            paths = [path for path in paths if not matches(path, word[1:], names)]
        else:
            paths += names.get(word, [word])
    return list(dict.fromkeys(paths))
