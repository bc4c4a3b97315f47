"""PR.md: the text of a pull request, set into upstream's own template."""

from __future__ import annotations

import re
from typing import Sequence

from diffmend.patchfile import SEVERITIES
from diffmend.pullrequest.requests import Request
from diffmend.syntax.markdown import escaped, fenced, link

TEMPLATES = (".github/PULL_REQUEST_TEMPLATE.md", ".github/pull_request_template.md")
_DISCLOSURE = (
    "**Disclosure, to fill in before sending:** say how AI tools helped, and what you checked yourself. "
    "The fixes come from diffmend, whose bundled patches were written by AI models."
)


def description(request: Request, tests: Sequence[str], proof: str, proving: str) -> str:
    """`proof` is what `verify` last showed for its main fix, if anything, and `proving` the command that runs it."""
    parts = _one_problem(request) if request.is_single else _overview(request)
    if proof:
        parts.append(f"**Before and after**, on a CPU\n{fenced(proof)}")
    else:
        parts.append(f"**Before and after** are shown by {escaped(f'`{proving}`')}")
    if tests:
        parts.append(f"**The new test** fails before and passes after: {escaped('`pytest ' + ' '.join(tests) + '`')}")
    elif proof:
        parts.append(f"**To test it:** {escaped(f'`{proving}`')}")

    found = next(filter(None, map(request.plan.files.tree.read, TEMPLATES)), b"# What does this change?\n")
    template = re.sub(r"(?s)<!--.*?-->", "", found.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    template = re.sub(r"(?m)^(\s*[-*] )\[[xX]\]", r"\1[ ]", re.sub(r"\n{3,}", "\n\n", template)).strip()
    heading, _, rest = template.partition("\n") if template.startswith("#") else ("", "", template)
    return "\n\n".join(filter(None, [heading, *parts, _DISCLOSURE, rest.strip()])) + "\n"


def _one_problem(request: Request) -> list[str]:
    own = sorted(request.own, key=lambda patch: patch is not request.main)
    names = [path.rpartition("/")[2] for path in request.paths]
    where = ", ".join(f"`{name}`" for name in names[:3]) + (f" and {len(names) - 3} more" if names[3:] else "")
    cures = [f"- {escaped(cure)}" for cure in dict.fromkeys(cure for patch in own for cure in patch.cures)]
    parts = ["\n".join([f"{escaped(request.title)}. **What goes wrong**, in {escaped(where)}:", *cures])]
    parts += [f"**To see it**\n{fenced(request.main.shown_by, 'sh')}"] if request.main.shown_by else []
    # GitHub would keep the line breaks of a commit message.
    causes = [escaped(" ".join(patch.description.split())) for patch in own if patch.description]
    parts += ["**Cause and fix.** " + "\n\n".join(causes)] if causes else []
    parts += [f"**This changes what was meant:** {escaped(patch.departs)}" for patch in own if patch.departs]
    first = "; ".join(escaped(patch.subject) for patch in request.patches if patch not in own)
    parts += (
        [f"**It comes after** what it needs to train correctly, each also a request of its own: {first}."]
        if first
        else []
    )
    reports = dict.fromkeys(report for patch in own for report in patch.reports)
    return parts + ([f"Reported in {', '.join(map(link, reports))}."] if reports else [])


def _overview(request: Request) -> list[str]:
    rows = [
        f"- {escaped(patch.subject)}"
        + (f". **This changes what was meant:** {escaped(patch.departs)}" if patch.departs else "")
        for patch in sorted(request.own, key=lambda patch: SEVERITIES.index(patch.severity))
    ]
    return [
        f"{escaped(request.title)}, the worst first. Each is one commit, whose message has its cause.",
        "\n".join(rows),
    ]
