"""The docs' generated parts are up to date, and their links lead somewhere."""

import re

import pytest

from tools import tables

PAGES = pytest.mark.parametrize("page", tables.pages(), ids=lambda page: page.name)


def prose_of(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors_of(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@PAGES
def test_generated_parts_are_fresh(page):
    text = page.read_text("utf-8")
    assert text == tables.regenerated(text), "run python tools/tables.py"


def test_a_stale_part_is_replaced():
    fresh = tables.regenerated("above\n<!-- generated: totals -->\nstale\n<!-- end -->\nbelow")
    assert re.fullmatch(r"(?s)above\n.*\n\| 22 DreamBooth scripts \|.*\nbelow", fresh)
    assert "stale" not in fresh


@PAGES
def test_links_lead_somewhere(page):
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose_of(page)):
        path, _, anchor = link.partition("#")
        file = page.parent / path if path else page
        if not file.exists() or (anchor and anchor not in anchors_of(file)):
            broken.append(link)
    assert broken == []
