"""Runs each edited script of the corpus before and after `scan --fix`, and exits 1 if a fix does harm.

An edit passes on a conflict, or where the comparison holds. One that does not work before the fixes fails.
With --upstream it runs what upstream wrote instead: each version of each script of diffusers, and its research projects.
With --rebase it puts each edit into an old release, and takes that through `rebase`.
"""

import argparse
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path
from queue import Empty, SimpleQueue

from diffmend.errors import UserError
from diffmend_plugins.harness.forkserver import Failure
from tests.corpus.cases import target_of
from tests.corpus.edits import all_edits
from tests.corpus.rebased import try_rebase
from tests.corpus.runners import runner_of, stock_of
from tests.corpus.trial import Result, try_edit
from tests.corpus.upstreams import released_versions, research_projects, try_version


def chosen(cases, globs):
    words = {case.name: (case.name, getattr(case, "patch", ""), target_of(case.script)) for case in cases}
    names = set()
    for glob in globs:
        found = {name for name in words if any(fnmatchcase(word, glob) for word in words[name])}
        if not found:
            raise UserError(f"no case, patch or target is called '{glob}'; --list shows them")
        names |= found
    return [case for case in cases if case.name in names]


def commit_of(case):
    return target_of(case.script), case.release


def work(queue, attempt, scratch):
    """Takes cases until none is left, and keeps its fork server while they are of one commit."""
    results, commit = {}, None
    with ExitStack() as stack, suppress(Empty):
        while True:
            case = queue.get_nowait()
            if commit_of(case) != commit:
                stack.close()
                commit = commit_of(case)
                # The stock trainer of Pyramid-Flow reads its step after the first hyphen of a path.
                folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="diffmend_"))).resolve()
                stock = stock_of(*commit, folder / "stock")
                runner = stack.enter_context(runner_of(commit[0], stock, folder / "runs"))
            try:
                results[case.name] = attempt(case, runner, scratch / case.name)
            except (LookupError, SyntaxError, RuntimeError, Failure) as error:
                results[case.name] = Result([f"{type(error).__name__}: {error}"], ["not tried"])
            show(case, results[case.name])
    return results


def title_of(case):
    return f"{case.name} ({case.patch})" if hasattr(case, "patch") else case.name


def show(case, result):
    lines = [f"{'FAIL' if result.failures else 'ok  '} {title_of(case)}: {result.notes[0]}"]
    lines += [*result.failures, *result.notes[1:]]
    if result.untrue:
        lines.append(f"a certain finding is untrue: {result.untrue}")
    print("\n       ".join(lines) + "\n", end="", flush=True)


def sum_up(results, seconds):
    failed = [name for name, result in results.items() if result.failures]
    untrue = [name for name, result in results.items() if result.untrue]
    kinds = Counter(result.notes[0] for result in results.values())
    print(f"\n{len(results) - len(failed)} of {len(results)} pass, in {seconds / 60:.0f} min.")
    print("; ".join(f"{kind}: {count}" for kind, count in kinds.most_common()))
    for title, names in (("With a certain finding that is untrue", untrue), ("Failed", failed)):
        if names:
            print(f"{title}: {' '.join(sorted(names))}")
    return int(bool(failed))


def main(options, scratch):
    start = time.monotonic()
    cases = [*research_projects(scratch), *released_versions()] if options.upstream else all_edits()
    if options.rebase:  # which takes one file
        cases = [case for case in cases if commit_of(case) == ("diffusers", "") and all(map(callable, case.changes))]
    cases = sorted(chosen(cases, options.names), key=commit_of)
    if options.list:
        for case in cases:
            print(title_of(case), getattr(case, "wish", ""))
        return 0
    if options.keep and any((options.keep / case.name).exists() for case in cases):
        raise UserError(f"{options.keep} holds scripts of an earlier run; remove them, or name another folder")
    attempt = try_rebase if options.rebase else try_edit
    if options.upstream:
        attempt = partial(try_version, diffs=options.diffs)
    queue = SimpleQueue()
    for case in cases:
        queue.put(case)
    with ThreadPoolExecutor(options.jobs) as pool:
        folder = (options.keep or scratch).resolve()
        workers = [pool.submit(work, queue, attempt, folder) for _ in range(min(options.jobs, len(cases)))]
        results = {name: result for worker in workers for name, result in worker.result().items()}
    return sum_up(results, time.monotonic() - start)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("ci/edits", description=__doc__)
    parser.add_argument("names", nargs="*", default=["*"], help="cases, patches or targets, or globs of them")
    parser.add_argument(
        "--upstream", action="store_true", help="upstream's own scripts, as RELEASE/SCRIPT or research/*"
    )
    parser.add_argument("--rebase", action="store_true", help="each edit in an old release, through `rebase`")
    parser.add_argument("--list", action="store_true", help="print the cases, and run none")
    parser.add_argument("--jobs", type=int, default=2, help="how many run at once; default 2")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="leave each script there, before and after")
    parser.add_argument("--diffs", type=Path, default=Path("build/diffs"), metavar="DIR", help="of --upstream")
    try:
        with tempfile.TemporaryDirectory(prefix="diffmend-edits-") as temporary:
            sys.exit(main(parser.parse_args(), Path(temporary)))
    except UserError as error:
        sys.exit(f"error: {error}")
