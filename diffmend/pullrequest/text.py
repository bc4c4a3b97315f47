"""Writes PR.md, the description of a pull request, and ISSUE.md, the bug report that goes before it."""

from __future__ import annotations

import posixpath
import re
from typing import NamedTuple, Sequence

from diffmend.errors import quoted
from diffmend.patchfile import Patch
from diffmend.pullrequest.output import Output
from diffmend.pullrequest.regression import regression_test_of
from diffmend.pullrequest.requests import Request
from diffmend.pullrequest.series import tests_of
from diffmend.pullrequest.templates import issue_fields, request_template
from diffmend.syntax.markdown import escaped, fenced, link

_DISCLOSURE = (
    "**To fill in before sending:** how AI tools helped, and what you checked yourself. "
    "This comes from diffmend, whose bundled patches were written by AI models."
)
_ERROR = re.compile(r"Error\b|\berror:")
_TINY = (
    "Where the test needs a model, a tiny random one was built locally, also in place of any that it names on the Hub."
)


class Evidence(NamedTuple):
    """What a text can show of the fault. It takes the first of these that there is."""

    output: Output | None  # of the regression test
    proof: str  # what `verify` last showed for the main fix
    verify_command: str

    @property
    def is_lacking(self) -> bool:
        return not (self.output or self.proof)


def description(request: Request, evidence: Evidence) -> str:
    if request.is_single:
        parts = [*_symptoms(request), *_causes(request), *_before_and_after(request, evidence), *_other_fixes(request)]
    else:
        parts = [*_overview(request), *_before_and_after(request, evidence)]
    heading, rest = request_template(request.plan.tree)
    return _joined([heading, *parts, _DISCLOSURE, rest])


def issue_title(request: Request) -> str:
    """An issue names the symptom, where a pull request names the fix."""
    harm = request.main.harm.partition(". ")[0].rstrip(".")
    where = posixpath.basename(posixpath.commonpath(request.paths)) if request.paths else ""
    return f"{where}: {harm}" if where else harm


def issue(request: Request, evidence: Evidence, commit: str) -> str:
    """GitHub shows each field of a form as a heading. A field is known by a word in its label."""
    output = evidence.output
    offer = "I have a fix, and will open a pull request if you agree that this is a bug."
    system = f"Commit {output.commit}, on {escaped(output.ran_on)}. {_TINY}" if output else f"Commit {commit}."
    answers = {
        "Describe the bug": ("descri", [*_symptoms(request), *_causes(request), offer, _DISCLOSURE]),
        "Reproduction": ("reproduc", _reproduction(request, evidence)),
        "Logs": ("log", [fenced(output.before)] if output else []),
        "System": ("system", [system]),
    }
    labels = issue_fields(request.plan.tree)
    parts = []
    for own_label, (word, paragraphs) in answers.items():
        if paragraphs:
            label = next((label for label in labels if word in label.lower()), own_label)
            parts += [f"### {escaped(label)}", *paragraphs]
    return _joined(parts)


def _symptoms(request: Request) -> list[str]:
    sentences = [_sentence(request.main.harm), f"The fault is in {_files(request.paths)}."]
    if request.reports:
        sentences.append(f"It was reported in {', '.join(map(link, request.reports))}.")
    parts = [" ".join(sentences)]
    errors = [cure for cure in request.main.cures if _ERROR.search(cure) and cure != request.main.harm]
    if errors:
        parts.append("\n".join(f"- {escaped(error)}" for error in errors))
    return parts + [escaped(patch.measured) for patch in request.own if patch.measured]


def _causes(request: Request) -> list[str]:
    parts = [escaped(" ".join(request.main.description.split()))]  # GitHub would keep a commit's line breaks
    departures = [patch.departs.rstrip(".") for patch in request.own if patch.departs]
    # Patches for sibling scripts say the same, and one of them may say more.
    distinct = [one for one in departures if not any(one in other and one != other for other in departures)]
    if distinct:
        parts.append(f"**This changes what was meant:** {_sentence('; '.join(dict.fromkeys(distinct)))}")
    return parts


def _before_and_after(request: Request, evidence: Evidence) -> list[str]:
    output, tests = evidence.output, list(tests_of(request))
    if output:
        runs = f"$ {_test_command(tests)}\n# before\n{output.before}\n# after\n{output.after}"
        machine = f"It ran at {output.commit}, on {escaped(output.ran_on)}."
        return [f"The new test shows it. {machine} {_TINY}\n{fenced(runs)}"]
    parts = []
    if request.is_single and request.main.shown_by:
        parts.append(f"This command shows it:\n{fenced(request.main.shown_by, 'sh')}")
    if evidence.proof:
        parts.append(f"This is what {_code(evidence.verify_command)} gave on a CPU:\n{fenced(evidence.proof)}")
    else:
        parts.append(f"Before and after are shown by {_code(evidence.verify_command)}")
    if tests:
        parts.append(f"The new test fails before and passes after: {_code(_test_command(tests))}")
    return parts


def _reproduction(request: Request, evidence: Evidence) -> list[str]:
    parts = []
    for path, patch in tests_of(request).items():
        code = regression_test_of(patch, path).decode("utf-8-sig", "replace").rstrip()
        parts.append(f"Save this as {_code(path)}, and run {_code(_test_command([path]))} in the repository's root.")
        parts.append(fenced(code, "python"))
    if evidence.output and evidence.output.is_behind_a_crash and request.required:
        parts.insert(0, f"Another crash comes first, so this needs the fix {_subjects(request.required)}.")
    return parts or [fenced(request.main.shown_by or evidence.verify_command, "sh")]


def _other_fixes(request: Request) -> list[str]:
    sentences = []
    parts = [patch for patch in request.own if patch is not request.main]
    if parts:
        sentences.append(f"The rest of the fix is explained in its commits: {_subjects(parts)}.")
    if request.required:
        sentences.append(f"It builds on other fixes, whose commits come first: {_subjects(request.required)}.")
    if request.uncovered:
        sentences.append(
            f"The same runs can go on to other faults, which have requests of their own: {_subjects(request.uncovered)}."
        )
    return [" ".join(sentences)]


def _overview(request: Request) -> list[str]:
    rows = []
    for patch in sorted(request.own, key=lambda patch: patch.urgency):
        row = f"- {escaped(patch.subject)}"
        if patch.departs:
            row += f". **This changes what was meant:** {escaped(patch.departs)}"
        rows.append(row)
    opening = f"{escaped(request.title)}, the worst first. Each is one commit, whose message has its cause."
    return [opening, "\n".join(rows)]


def _subjects(patches: Sequence[Patch]) -> str:
    return ", ".join(f'"{escaped(patch.subject)}"' for patch in patches)


def _test_command(paths: Sequence[str]) -> str:
    return " ".join(["python -m pytest -q", *map(quoted, paths)])


def _files(paths: Sequence[str]) -> str:
    names = [_code(posixpath.basename(path)) for path in paths]
    if len(names) > 4:
        names[3:] = [f"{len(names) - 3} more files"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def _sentence(text: str) -> str:
    return escaped(text.rstrip(".") + ".")


def _code(text: str) -> str:
    return escaped(f"`{text}`")


def _joined(parts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, parts)) + "\n"
