"""Turns a pull request into commits, one for each fix, and renders them as mail for `git am` or as input for `git fast-import`."""

from __future__ import annotations

import os
import re
import textwrap
from email.header import Header
from email.utils import formatdate
from typing import NamedTuple

from diffmend.patchfile import Patch
from diffmend.pullrequest.library import licence_of
from diffmend.pullrequest.regression import regression_test_of
from diffmend.pullrequest.requests import Request
from diffmend.pullrequest.spacing import Places, placed
from diffmend.syntax.unified import unified
from diffmend.workspace import Write


class Commit(NamedTuple):
    name: str
    subject: str
    body: str
    writes: list[Write]


class Author(NamedTuple):
    name: str
    email: str
    time: int  # the base commit's, so that the same input gives the same series


def commits_of(request: Request, places: Places) -> list[Commit]:
    """Each commit gives a file the edits of its own patch and of all before it, so the last gives what `apply` would."""
    plan = request.plan
    current = {write.name: write.old for write in plan.writes}
    commits, done = [], set()
    for patch in request.required + request.own:
        done.add(patch.name)
        writes = []
        for name in sorted(current.keys() & patch.files.keys()):
            file = plan.files.get(name)
            assert file
            edits = [edit for edit in plan.record[name][0].edits if done.intersection(edit.owners)]
            new = file.bytes_with(placed(name, edits, places))
            if new != current[name]:
                writes.append(Write(name, current[name], new))
            current[name] = new
        commits.append(Commit(patch.name, patch.subject, _body(patch), writes))
    licence = licence_of(plan)
    tests = [
        Write(name, None, licence.encode() + regression_test_of(patch, name))
        for name, patch in tests_of(request).items()
    ]
    if tests:
        subject = "Add regression tests" if len(tests) > 1 else "Add a regression test"
        commits.append(Commit("regression-tests", subject, "Each fails without the commits above.", tests))
    return commits


def _body(patch: Patch) -> str:
    paragraphs = [textwrap.fill(patch.harm, 80) if patch.harm != patch.subject else "", patch.description]
    if patch.departs:
        paragraphs.append(f"This changes what was meant: {patch.departs}")
    paragraphs.append("\n".join(f"Link: {report}" for report in patch.reports))
    return "\n\n".join(filter(None, paragraphs))


def tests_of(request: Request) -> dict[str, Patch]:
    """Return the regression tests of the request's own fixes that upstream lacks, by their upstream paths."""
    tests = {}
    for unit in request.own_units:
        for line in unit.patch.regression_tests:
            if line.covers_any(unit.paths) and request.plan.tree.read(line.text) is None:
                tests[line.text] = unit.patch
    return {path: tests[path] for path in sorted(tests)}


def as_mail(commit: Commit, author: Author, number: int, total: int) -> bytes:
    name, subject = author.name, commit.subject
    if not re.fullmatch(r"[\w ]+", name, re.ASCII):
        name = Header(name, "utf-8").encode(maxlinelen=998)
    if not subject.isascii() or "=?" in subject:
        subject = Header(subject, "utf-8").encode()
    # `git am` would take such a line for a header, the next mail or the start of the diff.
    body = re.sub(r"(?im)^(?=>?From\b|Subject:|Date:|\[PATCH|---|diff -|Index: )", "> ", commit.body)
    head = (
        f"From {'0' * 40} Mon Sep 17 00:00:00 2001\n"
        f"From: {name} <{author.email}>\n"
        f"Date: {formatdate(author.time)}\n"
        f"Subject: [PATCH {number}/{total}] {subject}\n"
        "MIME-Version: 1.0\nContent-Type: text/plain; charset=UTF-8\nContent-Transfer-Encoding: 8bit\n"
        f"\n{body}\n---\n"
    )
    return head.encode() + b"".join(_git_header(write) + unified(*write) for write in commit.writes)


def _git_header(write: Write) -> bytes:
    header = f"diff --git a/{write.name} b/{write.name}\n"
    if write.old is None:
        header += "new file mode 100644\n"
    return os.fsencode(header)


def as_import(commits: list[Commit], author: Author, branch: str, base: str, modes: dict[str, str]) -> bytes:
    def data(content: bytes) -> bytes:
        return b"data %d\n%s\n" % (len(content), content)

    stream = f"reset refs/heads/{branch}\nfrom {base}\n".encode()
    for commit in commits:
        stream += (
            f"commit refs/heads/{branch}\ncommitter {author.name} <{author.email}> {author.time} +0000\n".encode()
        )
        stream += data(f"{commit.subject}\n\n{commit.body}".rstrip().encode() + b"\n")
        for write in commit.writes:
            stream += os.fsencode(f"M {modes.get(write.name, '100644')} inline {write.name}\n")
            stream += data(write.new or b"")
    return stream
