"""Writes PR.md, the description of a pull request, and sets it into upstream's own template."""

from __future__ import annotations

import posixpath
import re
from typing import Sequence

from diffmend.pullrequest.requests import Request
from diffmend.syntax.markdown import escaped, fenced, link
from diffmend.workspace import Tree

TEMPLATES = (".github/PULL_REQUEST_TEMPLATE.md", ".github/pull_request_template.md")
_DISCLOSURE = (
    "**Disclosure, to fill in before sending:** say how AI tools helped, and what you checked yourself. "
    "The fixes come from diffmend, whose bundled patches were written by AI models."
)


def description(request: Request, tests: Sequence[str], proof: str, verify_command: str) -> str:
    """`proof` is what `verify` last showed for the request's main fix, or an empty string."""
    parts = _one_problem(request) if request.is_single else _overview(request)
    if proof:
        parts.append(f"**Before and after**, on a CPU\n{fenced(proof)}")
    else:
        parts.append(f"**Before and after** are shown by {_code(verify_command)}")
    if tests:
        parts.append(f"**The new test** fails before and passes after: {_code(' '.join(['pytest', *tests]))}")
    elif proof:
        parts.append(f"**To test it:** {_code(verify_command)}")
    heading, rest = _template(request.plan.tree)
    return "\n\n".join(filter(None, [heading, *parts, _DISCLOSURE, rest])) + "\n"


def _template(tree: Tree) -> tuple[str, str]:
    """Return the first heading of upstream's template and the rest of it, without its comments and with no box ticked."""
    data = next(filter(None, map(tree.read, TEMPLATES)), b"# What does this change?\n")
    text = data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
    text = re.sub(r"(?s)<!--.*?-->", "", text)
    text = re.sub(r"\n{3,}", "\n\n", text)
    text = re.sub(r"(?m)^(\s*[-*] )\[[xX]\]", r"\1[ ]", text).strip()
    if not text.startswith("#"):
        return "", text
    heading, _, rest = text.partition("\n")
    return heading, rest.strip()


def _one_problem(request: Request) -> list[str]:
    cures, causes, departures, reports = [], [], [], []
    for patch in sorted(request.own, key=lambda patch: patch is not request.main):
        cures += [f"- {escaped(cure)}" for cure in patch.cures]
        reports += [link(report) for report in patch.reports]
        if patch.description:
            causes.append(escaped(" ".join(patch.description.split())))  # GitHub would keep a commit's line breaks
        if patch.departs:
            departures.append(escaped(patch.departs))

    opening = f"{escaped(request.title)}."
    if reports:
        opening += f" Reported in {', '.join(dict.fromkeys(reports))}."
    opening += f" **What goes wrong**, in {_files(request.paths)}:"
    parts = ["\n".join([opening, *dict.fromkeys(cures)])]
    if request.main.shown_by:
        parts.append(f"**To see it**\n{fenced(request.main.shown_by, 'sh')}")
    if causes:
        parts.append("**Cause and fix.** " + "\n\n".join(causes))
    if departures:
        parts.append("**This changes what was meant:** " + " Also, ".join(departures))
    if request.required:
        subjects = "; ".join(escaped(patch.subject) for patch in request.required)
        parts.append(
            f"**It comes after** what it needs to train correctly, each also a request of its own: {subjects}."
        )
    return parts


def _overview(request: Request) -> list[str]:
    rows = []
    for patch in sorted(request.own, key=lambda patch: patch.urgency):
        row = f"- {escaped(patch.subject)}"
        if patch.departs:
            row += f". **This changes what was meant:** {escaped(patch.departs)}"
        rows.append(row)
    opening = f"{escaped(request.title)}, the worst first. Each is one commit, whose message has its cause."
    return [opening, "\n".join(rows)]


def _files(paths: Sequence[str]) -> str:
    text = ", ".join(_code(posixpath.basename(path)) for path in paths[:3])
    if len(paths) > 3:
        text += f" and {len(paths) - 3} more"
    return text


def _code(text: str) -> str:
    return escaped(f"`{text}`")
