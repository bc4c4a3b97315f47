"""Puts each edit into an old release of its script, and takes that through the real `rebase`.

The result must have a conflict marker, or else keep the edit and run at the pin.
"""

import json
import subprocess
from contextlib import closing

from diffmend.upstream import history_of
from diffmend_plugins.audit.differences import Stop
from tests.corpus.diffusers_runs import COPY, Runner
from tests.corpus.runners import stock_of
from tests.corpus.trial import Result
from tests.engine.project import APPLY
from tests.upstream.diffusers_examples.releases import RELEASES
from tests.upstream.proofs import load_target


def oldest_with_edit(case):
    """Returns the oldest of the tests' releases that has the edit's anchors, and its script before and after the edit."""
    history = history_of(load_target("diffusers").pin(None))
    for release in [name for name in RELEASES if name.startswith("v")]:
        blob = history.blob_at(release, case.script)
        stock = text = history.read(blob).decode() if blob else ""
        try:
            for change in case.changes:
                text = change(text)
        except LookupError:
            continue
        if stock and text != stock:
            return release, stock, text
    return None


def try_rebase(case, runner, scratch):
    found = oldest_with_edit(case)
    if not found:
        return Result([], ["fits no old release"])
    release, stock, text = found
    old, new = scratch / "old", scratch / "new"
    old.mkdir(parents=True)
    (old / COPY).write_text(text, "utf-8")
    words = [*APPLY, "rebase", old / COPY, "--as", case.script, "--out", new, "--json"]
    done = subprocess.run(words, capture_output=True, text=True)
    if not done.stdout:
        raise RuntimeError(f"rebase failed: {done.stderr.strip()}")
    if json.loads(done.stdout)["conflicts"]:
        return Result([], ["has a marker", release])

    runner.add_helpers(case, new)
    outcome = runner.outcome(new, case)
    subprocess.run([*APPLY, "revert", new / COPY], capture_output=True, check=True)  # a fix may change the edit's line
    lost = set(text.splitlines()) - set(stock.splitlines()) - set((new / COPY).read_text("utf-8").splitlines())
    if lost:
        return Result([f"it has lost {sorted(lost)}"], ["merges", release])
    if not isinstance(outcome, Stop):
        return Result([], ["merges and runs", release])
    # The edits were written for the pin, and need not work in an old release.
    with closing(Runner(stock_of("diffusers", release, scratch / "stock"), scratch / "runs")) as of_its_time:
        of_its_time.add_helpers(case, old)
        if isinstance(of_its_time.outcome(old, case), Stop):
            return Result([], ["did not run before either", release, outcome.text])
    return Result([f"it stops: {outcome.text}"], ["merges", release])
