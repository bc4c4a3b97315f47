"""Writes the generated parts of the docs: the faults from the patches, the results from the census, and the scenarios.

A page asks for a part with the line `<!-- generated: NAME -->`, and the part ends at `<!-- end -->`. Run this after
changing a patch's headers, a scenario or the census. A test fails until you do.

Usage: python tools/tables.py
"""

from __future__ import annotations

import inspect
import re
import sys
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Callable, Iterable, Sequence

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "plugins"))
from diffmend.patchfile import Catalog, Patch, Target
from diffmend.rules import RULES
from diffmend.watch import check_texts
from diffmend_plugins.audit.discovery import all_checks, scenarios_of
from diffmend_plugins.audit.pyramid_vae.jobs import JOBS
from diffmend_plugins.audit.scenarios import Scenario
from tools.census_file import Report, census

ROOT = Path(__file__).resolve().parent.parent
PART = re.compile(r"(?s)(<!-- generated: ([\w -]+?) -->\n).*?(<!-- end -->)")


def table(head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def in_code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def as_text(text: str) -> str:
    """Escape what Markdown would take for markup, outside the text's own code spans."""
    pieces = text.split("`")
    pieces[::2] = [re.sub(r"([*<\[]|\b_|_\b)", r"\\\1", piece) for piece in pieces[::2]]
    return "`".join(pieces)


def script_names(target: Target, patch: Patch) -> list[str]:
    """Name the patch's files by the largest groups that it covers whole, and the rest one by one."""
    left = set(patch.files)
    names = []
    for group, paths in sorted(target.groups.items(), key=lambda item: -len(item[1])):
        if len(paths) > 1 and left.issuperset(paths):
            names.append(group)
            left.difference_update(paths)
    return names + sorted(Path(path).stem.replace("train_dreambooth_", "") for path in left)


def fault(target: Target, patch: Patch) -> str:
    kinds = [patch.label] if patch.label else []
    if patch.optional:
        kinds.append("optional")
    lines = [f"- **`{patch.name}`** ({', '.join(kinds)}). {as_text(patch.harm.rstrip('.'))}."]
    if patch.per_script:
        lines.append(f"  - Scripts: {in_code(script_names(target, patch))}")
    lines += [f"  - Shows as: {as_text(symptom)}" for symptom in patch.cures if symptom != patch.harm]
    if patch.departs:
        lines.append(f"  - Changes what upstream meant: {as_text(patch.departs)}")
    lines += [f"  - Report: <{report}>" for report in patch.reports]
    return "\n".join(lines)


def faults(name: str) -> str:
    target = Catalog().target(name)
    patches = sorted(target.patches.values(), key=lambda patch: (patch.urgency, patch.name))
    sections = []
    for topic in sorted({patch.topic for patch in patches}):
        sections.append(f"### Topic `{topic}`")
        sections.append("\n".join(fault(target, patch) for patch in patches if patch.topic == topic))
    return "\n\n".join(sections)


def groups() -> str:
    rows = []
    for group, paths in Catalog().target("diffusers").groups.items():
        folders = sorted({Path(path).parent.name for path in paths})
        names = [Path(path).stem.replace("train_dreambooth_", "") for path in paths]
        rows.append([f"`{group}`", in_code(names) if len(names) < 10 else f"the {len(names)} in {in_code(folders)}"])
    return table(["group", "scripts"], rows)


def counts(scripts: Iterable[Report]) -> list[int]:
    """Return the number of runs, of stock crashes, of stock silent faults, and of patched runs that are ok."""
    stock: Counter[str] = Counter()
    patched: Counter[str] = Counter()
    for script in scripts:
        stock.update(script["stock"].values())
        patched.update(script["patched"].values())
    runs = sum(stock.values())
    return [runs, stock["crash"], runs - stock["ok"] - stock["crash"] - stock["?"], patched["ok"]]


COUNTS = ["runs", "stock: crash", "stock: silent fault", "patched: ok"]


def totals() -> str:
    rows = []
    for part, label in (("dreambooth", "DreamBooth scripts"), ("families", "other examples")):
        scripts = [script for script in census()["scripts"].values() if script["part"] == part]
        rows.append([f"{len(scripts)} {label}", *counts(scripts)])
    return table(["diffusers", *COUNTS], rows)


def results_by_script() -> str:
    return table(["script", *COUNTS], [[f"`{name}`", *counts([each])] for name, each in census()["scripts"].items()])


def faulty_scenarios() -> str:
    lines = []
    for name, script in census()["scripts"].items():
        by_mark: dict[str, list[str]] = {}
        for scenario, mark in script["stock"].items():
            if mark != "ok":
                by_mark.setdefault("mispaired" if "/" in mark else mark, []).append(scenario)
        told = [f"{mark} in {in_code(scenarios)}" for mark, scenarios in by_mark.items()]
        lines.append(f"- **`{name}`**: {'; '.join(told) or 'no fault'}.")
    return "\n".join(lines)


def sound_runs() -> str:
    scripts = census()["scripts"].values()
    compared = sum(script["sound_runs"] for script in scripts)
    changed = sorted(chain.from_iterable(script["changed"] for script in scripts))
    return f"Of {compared} such runs, {compared - len(changed)} keep their weights. These change: {in_code(changed)}."


def scenarios(part: str) -> str:
    by_name: dict[str, Scenario] = {}
    for script in census()["scripts"].values():
        if script["part"] == part:
            for name in script["stock"]:
                by_name.setdefault(name, scenarios_of(script["file"])[name])
    rows = []
    for name, scenario in by_name.items():
        reference = scenario.run.like if scenario.run and scenario.reference else ""
        kind = "job" if scenario.is_job else "steps"
        rows.append([f"`{name}`", kind, as_text(scenario.about), as_text(reference)])
    return table(["scenario", "kind", "what it runs", "its weights must equal those of"], rows)


def vae_scenarios() -> str:
    return table(["scenario", "what it runs"], [[f"`{name}`", as_text(job.about)] for name, job in JOBS.items()])


def checks() -> str:
    rows = []
    for check in all_checks():
        opening = inspect.getdoc(inspect.getmodule(check.judge)) or ""
        rows.append([f"`{check.field}`", " and ".join(check.judges), as_text(opening.splitlines()[0])])
    return table(["name", "measured in", "what it does"], rows)


def harm() -> str:
    patches = [patch for patch in Catalog().target("diffusers").patches.values() if patch.measured]
    patches.sort(key=lambda patch: (patch.urgency, patch.name))
    return "\n".join(f"- **`{patch.name}`** ({patch.label}). {as_text(patch.measured)}" for patch in patches)


def rules() -> str:
    rows = [[f"`{rule.name}`", f"`{rule.impact}`", as_text(rule.harm)] for rule in RULES.values()]
    return table(["rule", "impact", "what it finds"], rows)


def watch_checks() -> str:
    rows = [[f"`{name}`", as_text(text.splitlines()[0])] for name, text in check_texts().items()]
    return table(["check", "what it finds"], rows)


MAKERS = (
    *(faults, harm, groups, rules, watch_checks),
    *(totals, results_by_script, faulty_scenarios, sound_runs, scenarios, vae_scenarios, checks),
)
PARTS: dict[str, Callable[..., str]] = {maker.__name__: maker for maker in MAKERS}


def pages() -> list[Path]:
    return sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def regenerated(text: str) -> str:
    def part(match: re.Match[str]) -> str:
        name, *arguments = match[2].split()
        return f"{match[1]}{PARTS[name](*arguments)}\n{match[3]}"

    return PART.sub(part, text)


if __name__ == "__main__":
    for page in pages():
        page.write_text(regenerated(page.read_text("utf-8")), "utf-8")
