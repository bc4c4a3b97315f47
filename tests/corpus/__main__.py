"""Runs each edited script of the corpus before and after `scan --fix`, and exits 1 if a fix does harm.

An edit passes on a conflict or where the comparison holds. One that does not work before the fixes fails.
"""

import argparse
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from queue import Empty, SimpleQueue

from diffmend.errors import UserError
from tests.corpus.cases import target_of
from tests.corpus.edits import all_edits
from tests.corpus.runners import runner_of, stock_of
from tests.corpus.trial import Result, try_edit


def chosen(globs):
    cases = all_edits()
    names = {case.name: (case.name, case.patch, target_of(case.script)) for case in cases}
    for glob in globs:
        if not any(fnmatchcase(word, glob) for words in names.values() for word in words):
            sys.exit(f"no edit, patch or target of the corpus is called '{glob}'; --list shows them")
    return [case for case in cases if any(fnmatchcase(word, glob) for word in names[case.name] for glob in globs)]


def commit_of(case):
    return target_of(case.script), case.release


def work(queue, scratch):
    """Takes cases until none is left, and keeps its fork server while they are of one commit."""
    results, commit = {}, None
    with ExitStack() as stack:
        while True:
            try:
                case = queue.get_nowait()
            except Empty:
                return results
            if commit_of(case) != commit:
                stack.close()
                commit = commit_of(case)
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=scratch)))
                stock = stock_of(*commit, folder / "stock")
                runner = stack.enter_context(runner_of(commit[0], stock, folder / "runs"))
            try:
                results[case.name] = try_edit(case, runner, scratch / case.name)
            except (LookupError, SyntaxError, RuntimeError) as error:
                results[case.name] = Result([f"{type(error).__name__}: {error}"], [])
            show(case, results[case.name])


def show(case, result):
    lines = [f"{'FAIL' if result.failures else 'ok  '} {case.name} ({case.patch}) {''.join(result.notes[:1])}"]
    lines += [*result.failures, *result.notes[1:]]
    if result.untrue:
        lines.append(f"a certain finding is untrue: {result.untrue}")
    print("\n       ".join(lines) + "\n", end="", flush=True)


def main(options):
    cases = sorted(chosen(options.names), key=commit_of)
    if options.list:
        for case in cases:
            print(f"{case.name} ({case.patch}): {case.wish}")
        return 0
    queue, start = SimpleQueue(), time.monotonic()
    for case in cases:
        queue.put(case)
    with tempfile.TemporaryDirectory(prefix="diffmend_edits_") as temporary, ThreadPoolExecutor() as pool:
        scratch = (options.keep or Path(temporary)).resolve()
        scratch.mkdir(parents=True, exist_ok=True)
        workers = [pool.submit(work, queue, scratch) for _ in range(min(options.jobs, len(cases)))]
        results = {name: result for worker in workers for name, result in worker.result().items()}
    failed = [name for name, result in results.items() if result.failures]
    gone_in = sum(result.notes[:1] == ["goes in"] for result in results.values())
    untrue = [name for name, result in results.items() if result.untrue]
    print(
        f"\n{len(results) - len(failed)} of {len(results)} edits pass, in {(time.monotonic() - start) / 60:.0f} min."
    )
    print(f"The patch that the edit is aimed at goes in for {gone_in}.")
    print(f"Failed: {' '.join(failed) or 'none'}\nWith an untrue certain finding: {' '.join(untrue) or 'none'}")
    return int(bool(failed))


if __name__ == "__main__":
    parser = argparse.ArgumentParser("ci/edits", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="edits, patches or targets, or globs of them")
    parser.add_argument("--list", action="store_true", help="print the edits, and run none")
    parser.add_argument("--jobs", type=int, default=2, help="how many run at once; default 2")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each script there, before and after")
    try:
        sys.exit(main(parser.parse_args()))
    except UserError as error:
        sys.exit(f"error: {error}")
