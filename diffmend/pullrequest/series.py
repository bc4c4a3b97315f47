"""A plan as a series of commits, one a fix, and those commits as mail for `git am` or as input for `git fast-import`."""

from __future__ import annotations

import os
import re
from email.header import Header
from email.utils import formatdate
from typing import NamedTuple

from diffmend.patchfile import Patch
from diffmend.planning import Plan, reach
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


def patches_of(plan: Plan) -> list[Patch]:
    """Those that go in, topic by topic, each after what it requires."""
    target = plan.target
    needs = {
        name: {each for path in patch.files for each in target.required(name, path)}
        for name, patch in target.patches.items()
    }
    patches = {unit.patch.name: unit.patch for unit in plan.units if unit.goes_in}
    return sorted(patches.values(), key=lambda patch: (patch.topic, len(reach([patch.name], needs)), patch.name))


def commits_of(plan: Plan) -> list[Commit]:
    current = {write.name: write.old for write in plan.writes}
    commits, done = [], set()
    for patch in patches_of(plan):
        done.add(patch.name)
        writes = []
        for name in sorted(current.keys() & patch.files.keys()):
            file = plan.files.get(name)
            assert file
            new = file.bytes_with([edit for edit in plan.record[name][0].edits if done.intersection(edit.owners)])
            writes += [Write(name, current[name], new)] if new != current[name] else []
            current[name] = new
        paragraphs = [patch.description, "\n".join(f"Link: {report}" for report in patch.reports)]
        commits.append(Commit(patch.name, patch.subject, "\n\n".join(filter(None, paragraphs)), writes))
    tests = {
        line.text: unit.patch
        for unit in plan.units
        for line in unit.patch.regression_tests
        if unit.goes_in and any(map(line.covers, unit.paths)) and plan.files.tree.read(line.text) is None
    }
    if tests:
        writes = [Write(name, None, patch.regression_test(name).read_bytes()) for name, patch in sorted(tests.items())]
        commits.append(
            Commit("regression-tests", "Add regression tests", "They fail without the commits above.", writes)
        )
    return commits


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
