"""Each file of cases/ holds hunks, a file before, and either that file after or the reason why it stays."""

import json
import re
import shutil
from pathlib import Path

import pytest

CASES = sorted(Path(__file__).with_name("cases").glob("*.txt"))
SPELLINGS = {
    "lf": lambda text: text.encode(),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "no-last-newline": lambda text: text.rstrip("\n").encode(),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_case(project, case, spelling):
    hunks, _, before, outcome, expected = re.split(r"(?m)^--- (.*)\n", case.read_text(encoding="utf-8"))
    spell = SPELLINGS[spelling]
    project.patch("fix", hunks)
    file = project.write(re.search(r"m\.py|run\.sh", hunks)[0], spell(before))
    stock = project.contents()

    ran = project.run("apply", "--json")

    (patch,) = json.loads(ran.out)["patches"]
    if outcome != "after":
        assert (ran.status, patch["state"]) == (int(outcome == "conflict"), outcome)
        assert expected.strip() in patch["detail"]
        assert project.contents() == stock
        return
    assert ran.status == 0, ran.err
    assert file.read_bytes() == spell(expected)

    patched = project.contents()
    project.ok("apply")
    assert project.contents() == patched
    project.ok("revert")
    assert project.contents() == stock

    project.ok("apply")
    shutil.rmtree(project.tree / ".diffmend")
    assert project.states() == {"fix": "applied"}
