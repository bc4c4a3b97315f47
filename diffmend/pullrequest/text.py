"""PR.md: the text of a pull request, set into upstream's own template."""

from __future__ import annotations

import re
from typing import Mapping

from diffmend.planning import Plan
from diffmend.pullrequest.series import Commit, patches_of
from diffmend.syntax.markdown import escaped, fenced, link

TEMPLATES = (".github/PULL_REQUEST_TEMPLATE.md", ".github/pull_request_template.md")
_DISCLOSURE = (
    "## Disclosure\n\n"
    "**To fill in before sending:** say how AI tools helped with this change, and what you checked yourself. "
    "The fixes come from diffmend, whose bundled patches were written by AI models."
)


def title(plan: Plan) -> str:
    patches = patches_of(plan)
    topics = ", ".join(dict.fromkeys(patch.topic for patch in patches))
    return patches[0].subject if len(patches) == 1 else f"Fix {len(patches)} faults in {topics}"


def description(plan: Plan, commits: list[Commit], base: str, proofs: Mapping[str, str]) -> str:
    """`proofs` has what `verify` last showed for each patch."""
    parts = [f"One commit a fix, on top of {base}."]
    for patch in patches_of(plan):
        parts.append(f"### {escaped(patch.subject)}")
        parts += ["**Symptom**", fenced("\n".join(patch.cures))] if patch.cures else []
        parts += ["**Cause and fix**", escaped(patch.description)] if patch.description else []
        parts += [f"**Report:** {link(report)}" for report in patch.reports]
        if proofs[patch.name]:
            parts += ["**Before and after**, from `diffmend verify`", fenced(proofs[patch.name])]
        else:
            parts.append("**Before and after:** no run of `diffmend verify` on these files was at hand.")
    tests = [write.name for commit in commits[len(patches_of(plan)) :] for write in commit.writes]
    parts += [
        "### Tests",
        f"The last commit adds {escaped(', '.join(tests))}." if tests else "This series adds no test.",
        _DISCLOSURE,
    ]

    found = next(filter(None, map(plan.files.tree.read, TEMPLATES)), b"# What does this change?\n")
    template = re.sub(r"(?s)<!--.*?-->", "", found.decode("utf-8-sig", "replace").replace("\r\n", "\n"))
    template = re.sub(r"(?m)^(\s*[-*] )\[[xX]\]", r"\1[ ]", re.sub(r"\n{3,}", "\n\n", template)).strip()
    heading, _, rest = template.partition("\n") if template.startswith("#") else ("", "", template)
    return "\n\n".join(filter(None, [heading, *parts, rest.strip()])) + "\n"
