"""Which upstream commits the tests may use, and the stock and patched trees made from them."""

import os
import shutil
from pathlib import Path

import pytest

from diffmend.errors import UserError
from diffmend.planning import Plan, Selection
from diffmend.upstream import check_out, fetch_pin, git
from diffmend.upstream.cache import is_cached
from diffmend.workspace import Tree, write_into

SKIPPED = "upstream is not at hand"


def stock_at(pin, folder, config):
    """Without --upstream, a pin that would need the network skips the test."""
    is_local = git(Path(__file__).parent, "ls-remote", "--get-url", pin.url).startswith(("file://", os.sep))
    if not (is_cached(pin) or is_local or config.getoption("--upstream")):
        pytest.skip(f"{SKIPPED}: {pin.url} at {pin.commit[:12]}")
    try:
        check_out(fetch_pin(pin), pin.url, folder)
    except UserError as error:
        pytest.fail(str(error), pytrace=False)
    return folder


class Trees:
    """One stock tree, and copies of it with patches."""

    def __init__(self, target, stock, names, scratch):
        self.target = target
        self.stock = stock
        self.scratch = scratch
        self.plan = Plan(target, Tree(stock), Selection(only=names))
        self._made = {}

    @property
    def patched(self):
        return self.derive("patched", lambda: self.plan)

    def with_just(self, names):
        """Ignores `Requires:`, to show a fault that hides behind a crash. Users cannot make such a tree."""
        patches = {name: self.target.patches[name]._replace(requires=(), optional=False) for name in names}
        if not any((self.stock / path).exists() for patch in patches.values() for path in patch.files):
            return self.stock  # as in a user's tree that has just some of the scripts
        target = self.target._replace(patches=patches)
        return self.derive(tuple(names), lambda: Plan(target, Tree(self.stock), Selection()))

    def derive(self, key, make_plan):
        if key not in self._made:
            folder = self.scratch / f"tree{len(self._made)}"
            derive(self.stock, make_plan().writes, folder)
            self._made[key] = folder
        return self._made[key]


def derive(original, writes, destination):
    """A copy of a copy, with the writes made. Unchanged files are hard links, where the file system has them."""

    def link(source, copy):
        try:
            os.link(source, copy)
        except OSError:
            shutil.copyfile(source, copy)

    shutil.copytree(original, destination, copy_function=link, ignore=shutil.ignore_patterns(".git", "__pycache__"))
    write_into(destination, writes)
