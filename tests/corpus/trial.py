"""Takes one script through the real `scan --fix`, and compares its runs before and after."""

import json
import shutil
import subprocess
from typing import NamedTuple

from diffmend.audit import Fixes, settle
from diffmend.planning import Selection
from diffmend.syntax.source import Source
from diffmend_plugins.audit.differences import Stop, compare
from tests.corpus.cases import target_of
from tests.engine.project import APPLY
from tests.upstream.proofs import load_target


class Result(NamedTuple):
    failures: list
    notes: list  # first what became of the case, in a word or two, and then each comparison that holds
    untrue: str = ""  # a finding that `scan` calls certain, of a fault that the script does not have


def scan(folder, *words):
    done = subprocess.run([*APPLY, "scan", "--json", *map(str, words)], cwd=folder, capture_output=True, text=True)
    if done.returncode > 1 or not done.stdout:
        raise RuntimeError(f"scan failed: {done.stderr.strip()}")
    return json.loads(done.stdout)


def fix(before, after, *words):
    """Fixes a copy of the folder. Returns the names of the patches that went in."""
    shutil.copytree(before, after, ignore=shutil.ignore_patterns("__pycache__"))
    return sorted({name for each in scan(after, "--fix", *words)["fixed"] for name in each["patches"]})


def comparison_of(found, target, names, origin, script):
    """`script` is the file that was run before, as a copy of `origin`."""
    patches = [load_target(target).patches[name] for name in names]
    return settle(found, Fixes(patches, origin, Source(origin, script.read_text("utf-8")).code))


def edited(case, runner, folder):
    """Writes the owner's files, and returns each by its upstream path."""
    folder.mkdir(parents=True)
    files = runner.lay_out(case, folder)
    for change in case.changes:
        path, change = change if isinstance(change, tuple) else (case.script, change)
        file = files.setdefault(path, folder / path)
        file.write_text(change(file.read_text("utf-8") if file.exists() else ""), "utf-8")
    return files


def with_requirements(names, target):
    """In any script, since --skip holds for all of them."""
    needed = sorted(Selection(only=names).to_apply(target))
    return needed if needed == names else with_requirements(needed, target)


def try_edit(case, runner, scratch):
    before = scratch / "before"
    files = edited(case, runner, before)
    old = runner.outcome(before, case)
    if isinstance(old, Stop):
        return Result([f"the run before the fixes does not work: {old.text}"], ["not tried"])
    scripts = [script for script in scan(before)["scripts"] if script["origin"]]
    if case.script not in [script["origin"] for script in scripts]:
        return Result([f"scan does not take it for {case.script}"], ["not tried"])
    findings = [each for script in scripts for each in script["findings"] if each["patch"] == case.patch]
    untrue = next((each["message"] for each in findings if each["certain"] and not case.has_fault), "")

    result, tried = Result([], [], untrue), [[]]
    origin = getattr(case.run, "script", case.script)  # a fork is changed in one file, and started by another

    def try_fix(name, *words):
        after = scratch / name
        names = fix(before, after, *words)
        if names not in tried:  # or else the files are those of a run that was made
            tried.append(names)
            # What a patch says it changes is no excuse in a script that does not have its fault.
            speaking = [each for each in names if each != case.patch or case.has_fault]
            found = compare(old, runner.outcome(after, case))
            found["broken"] += [each["text"] for each in found["differences"] if each["aspect"] == case.keeps]
            comparison = comparison_of(found, target_of(case.script), speaking, origin, files[origin])
            (result.notes if comparison.holds else result.failures).append(f"{name}: {comparison.text}")
        return names

    names = try_fix("all")
    try_fix("command", "--", *runner.command(before, case))
    if case.patch in names and not case.has_fault:  # what another patch says it changes could hide its harm
        target = load_target(target_of(case.script))
        needed = with_requirements([case.patch], target)
        try_fix("alone", "--skip", ",".join(each for each in target.patches if each not in needed))
    result.notes.insert(0, "goes in" if case.patch in names else "conflict" if findings else "stays out")
    return result
