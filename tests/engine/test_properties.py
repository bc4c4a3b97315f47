"""Seeded property tests."""

import random
import re

import pytest

from diffmend.errors import FormatError
from diffmend.matching import fit
from diffmend.patchfile.patch import read_patch
from diffmend.syntax.align import align
from diffmend.syntax.source import Source
from diffmend.system import layout
from tests.engine.test_cases import CASES

PIECES = [
    "$",
    "$x",
    "$_",
    "...",
    "(",
    ")",
    "[",
    "{",
    ",",
    ":",
    "'",
    '"""',
    "#",
    "\\",
    "\n",
    "\n+ ",
    "\n- ",
    "\n  ",
    "    ",
]
PIECES += ["@@ ", " @@", "or ", "*", "\t", "\0", "é", "\x0c", "if ", "else:", ":=", "def ", "lambda ", ";"]


def mutated(text, rng):
    for _ in range(rng.randint(1, 3)):
        lines = text.split("\n")
        at, line = rng.randrange(len(text)), rng.randrange(len(lines))
        kind = rng.randrange(5)
        if kind == 0:
            text = text[:at] + rng.choice(PIECES) + text[at:]
        elif kind == 1:
            text = text[:at] + text[at + rng.randint(1, 4) :]
        else:
            lines[line : line + 1] = [[lines[line]] * 2, [], [rng.choice(" +-") + lines[line][1:]]][kind - 2]
            text = "\n".join(lines)
    return text


@pytest.mark.parametrize("seed", range(8))
def test_a_mangled_patch_is_read_or_refused_with_its_line(tmp_path, seed):
    rng = random.Random(seed)
    samples = [
        (path.read_text(encoding="utf-8"), "pass\n") for path in sorted(layout.PATCHES.glob("sample/*/*.patch"))
    ]
    for case in CASES:
        hunks, before, _ = re.split(r"(?m)^--- .*\n", case.read_text(encoding="utf-8"))
        samples.append((f"Subject: s\n\n{hunks}", before))
    path = tmp_path / "fix.patch"
    refusals = []
    for _ in range(400):
        text, code = rng.choice(samples)
        text = mutated(text, rng)
        path.write_bytes(text.encode())
        try:
            patch = read_patch(path, {})
        except FormatError as error:
            refusals.append((str(error), text))
            continue
        for part in patch.files.values():
            assert fit(part, Source("m.py", code)).state in ("pending", "applied", "not-needed", "conflict")
    for message, text in refusals:
        assert 1 <= int(re.match(re.escape(str(path)) + r":(\d+):\d+: ", message)[1]) <= text.count("\n") + 1
    assert 50 < len(refusals) < 350


HUNKS = {
    "swap": "@@ m.py @@\n- $x.old\n+ $x.new\n",
    "insert": "@@ imports m.py @@\n+ import json\n@@ m.py @@\n  $x.start()\n+ if $x:\n+     json.dumps($x)\n",
    "delete": "@@ m.py @@\n- $x.debug()\n  $x.stop()\n",
    "argument": "@@ m.py @@\n  build(\n      ...,\n+     rate=1,\n  )\n",
    "plugin": "@@ imports m.py @@\n+ from diffmend_plugins.text_features import first_text_fea_path\n"
    "@@ m.py @@\n- $x.path\n+ first_text_fea_path($x)\n",
}


def random_program(rng):
    unit, name = rng.choice(["    ", "  ", "\t"]), rng.choice(["x", "job", "données"])
    sites = [[f"use({name}.old)"], [f"{name}.start()"], [f"{name}.debug()", f"{name}.stop()"], [f"print({name}.path)"]]
    sites.append(rng.choice([["build()"], ["build(1, b=2)"], ["build(", f"{unit}1,", ")"]]))
    rng.shuffle(sites)
    lines = ["import os", ""]
    for number, site in enumerate(sites):
        body = rng.choices(["", "pass", "# 注释", "y = 1  ", "z = '''a'''"], k=rng.randrange(4)) + site + ["y = 2"]
        lines += [f"def f{number}({name}):", *(line and unit + line for line in body), ""]
    eol = rng.choice(["\n", "\r\n"])
    return rng.choice(["", "\ufeff"]) + eol.join(lines) + rng.choice(["", eol]), eol


@pytest.mark.parametrize("seed", range(40))
def test_revert_undoes_any_series_of_commands_and_keeps_edits(project, seed):
    rng = random.Random(seed)
    for name, hunks in HUNKS.items():
        project.patch(name, hunks)
    expected, eol = random_program(rng)
    project.write("m.py", expected.encode())
    applied = set()
    for step in range(6):
        names = rng.sample(sorted(HUNKS), rng.randint(1, 3))
        command = rng.choice(["apply", "apply", "revert"])
        project.ok(command, "--only", *names)
        applied = applied.union(names) if command == "apply" else applied.difference(names)
        assert {name for name, state in project.states().items() if state == "applied"} == applied

        line = re.findall(r"def f\d.*:", expected)[rng.randrange(len(HUNKS))] + eol
        edited = line + rng.choice([f"# mine {step}", "", "#"]) + eol
        project.edit("m.py", line, edited)
        expected = expected.replace(line, edited)
    project.ok("revert")
    assert project.read("m.py") == expected
    assert list(project.contents()) == ["m.py"]


@pytest.mark.parametrize("seed", range(20))
def test_aligned_lines_are_equal_and_in_order_and_hold_all_that_stayed_unique(seed):
    rng = random.Random(seed)
    old = [rng.choice(["", ")", f"line {n}"]) for n in range(200)]
    new = [each for line in old for each in rng.choices([[line], [], [line, "mine"], ["other"]], [8, 1, 1, 1])[0]]
    pairs = list(align(old, new))
    assert all(old[left] == new[right] for left, right in pairs)
    assert all(one[0] < other[0] and one[1] < other[1] for one, other in zip(pairs, pairs[1:]))
    assert {line for line in new if line.startswith("line")} <= {old[left] for left, _ in pairs}
