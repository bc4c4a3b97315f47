"""A plan as a series of commits, one a fix, and those commits as mail for `git am` or as input for `git fast-import`."""

from __future__ import annotations

import os
import re
from email.header import Header
from email.utils import formatdate
from typing import NamedTuple

from diffmend.patchfile import Patch
from diffmend.pullrequest.requests import Request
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


def commits_of(request: Request) -> list[Commit]:
    plan = request.plan
    current = {write.name: write.old for write in plan.writes}
    commits, done = [], set()
    for patch in request.patches:
        done.add(patch.name)
        writes = []
        for name in sorted(current.keys() & patch.files.keys()):
            file = plan.files.get(name)
            assert file
            new = file.bytes_with([edit for edit in plan.record[name][0].edits if done.intersection(edit.owners)])
            writes += [Write(name, current[name], new)] if new != current[name] else []
            current[name] = new
        departs = patch.departs and f"This changes what was meant: {patch.departs}"
        paragraphs = [patch.description, departs, "\n".join(f"Link: {report}" for report in patch.reports)]
        commits.append(Commit(patch.name, patch.subject, "\n\n".join(filter(None, paragraphs)), writes))
    tests = tests_of(request)
    if tests:
        writes = [Write(name, None, patch.regression_test(name).read_bytes()) for name, patch in tests.items()]
        subject = "Add regression tests" if writes[1:] else "Add a regression test"
        commits.append(Commit("regression-tests", subject, "Each fails without the commits above.", writes))
    return commits


def tests_of(request: Request) -> dict[str, Patch]:
    """The regression tests of its own fixes that upstream lacks, by path."""
    units = (unit for unit in request.plan.units if unit.goes_in and unit.patch in request.own)
    found = {
        line.text: unit.patch
        for unit in units
        for line in unit.patch.regression_tests
        if any(map(line.covers, unit.paths))
    }
    return {name: found[name] for name in sorted(found) if request.plan.files.tree.read(name) is None}


def as_mail(commit: Commit, author: Author, number: int, total: int) -> bytes:
    plain = re.fullmatch(r"[\w ]+", author.name, re.ASCII)
    name = author.name if plain else Header(author.name, "utf-8").encode(maxlinelen=998)
    subject = (
        commit.subject
        if commit.subject.isascii() and "=?" not in commit.subject
        else Header(commit.subject, "utf-8").encode()
    )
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
    return os.fsencode(
        f"diff --git a/{write.name} b/{write.name}\n" + ("new file mode 100644\n" if write.old is None else "")
    )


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
            stream += os.fsencode(f"M {modes.get(write.name, '100644')} inline {write.name}\n") + data(
                write.new or b""
            )
    return stream
