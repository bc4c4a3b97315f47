"""Reads upstream's own templates for a pull request and for a bug report."""

from __future__ import annotations

import re
from typing import Sequence

from diffmend.workspace import Tree

_OF_REQUESTS = (".github/PULL_REQUEST_TEMPLATE.md", ".github/pull_request_template.md")
_OF_ISSUES = (".github/ISSUE_TEMPLATE/bug-report.yml", ".github/ISSUE_TEMPLATE/bug_report.yml")
TEMPLATES = (*_OF_REQUESTS, *_OF_ISSUES)


def request_template(tree: Tree) -> tuple[str, str]:
    """Return the first heading of the template and the rest of it, without its comments and with no box ticked."""
    text = _first_of(_OF_REQUESTS, tree) or "# What does this change?"
    text = re.sub(r"(?s)<!--.*?-->", "", text)
    text = re.sub(r"\n{3,}", "\n\n", text)
    text = re.sub(r"(?m)^(\s*[-*] )\[[xX]\]", r"\1[ ]", text).strip()
    if not text.startswith("#"):
        return "", text
    heading, _, rest = text.partition("\n")
    return heading, rest.strip()


def issue_fields(tree: Tree) -> list[str]:
    """Return the labels of the fields in the form for a bug report, if upstream has one."""
    labels = re.findall(r"(?m)^ +label: *(.+)", _first_of(_OF_ISSUES, tree))
    return [label.strip("\"' ") for label in labels]


def _first_of(names: Sequence[str], tree: Tree) -> str:
    data = next(filter(None, map(tree.read, names)), b"")
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")
