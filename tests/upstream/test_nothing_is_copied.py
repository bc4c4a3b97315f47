"""The repository holds no upstream code."""

import re

import pytest

from diffmend.patchfile import Catalog
from tests.engine.project import ROOT, git

PINS = list(Catalog().pins)


def lines_of(text):
    """Without indentation, a patch's signs, blank lines and imports."""
    text = re.sub(r"(?m)^[-+ \t]*from [\w.]+ import \([^)]*\)", "", text)
    lines = (re.sub(r"^[-+] ", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line and not re.match(r"import \w|from [\w.]+ import ", line)]


def is_trivial(line):
    return len(line) < 16 or re.fullmatch(r"if __name__ == .__main__.:|with torch\.no_grad\(\):", line)


def copied(upstream, ours):
    theirs, mine = lines_of(upstream), lines_of(ours)
    pairs = set(zip(mine, mine[1:]))
    starts = {line[at : at + 60] for line in ours.splitlines() for at in range(len(line) - 59)}
    found = [line for line in theirs if line[:60] in starts and line in ours]
    return found + [pair for pair in zip(theirs, theirs[1:]) if pair in pairs and not any(map(is_trivial, pair))]


@pytest.mark.parametrize(("name", "label"), PINS)
def test_no_line_of_a_patched_file_stands_here(trees_of, name, label):
    trees = trees_of(name, label)
    files = [ROOT / path for path in git(ROOT, "ls-files", "--cached", "--others", "--exclude-standard").splitlines()]
    ours = "\n".join(path.read_text(encoding="utf-8", errors="replace") for path in files if path.is_file())
    originals = [trees.stock / path for path in trees.target.paths if (trees.stock / path).exists()]
    assert originals
    assert copied("\n".join(path.read_text(encoding="utf-8") for path in originals), ours) == []


def test_a_copy_would_be_seen():
    long, first, second = "x = " + "1 + " * 20 + "1", "total = add(left, right)", "result = total / count"
    upstream = (
        f"import something_long_enough\nimport something_else_as_long\n{long}\nif a:\n    {first}\n\n    {second}\n"
    )
    assert copied(upstream, f"a = '{long}'") == [long]
    assert copied(upstream, f"- {first}\n- {second}") == [(first, second)]
    assert copied(upstream, f"import something_long_enough\nimport something_else_as_long\nif a:\n{first}") == []
