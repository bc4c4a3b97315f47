"""Commits of diffusers that are no pins, but that the patches must fit."""

import re
import subprocess
import sys
from pathlib import Path

RELEASES = {
    "v0.20.0": ("e3380c02cf177a8027efea5d233afa9abb1870da", "003a7f35789737497d009a990794f202777f44fc"),
    "v0.21.0": ("29f15673ed5c14e4843d7c837890910207f72129", "d84e98a8dea37c5c333c4d3c3a35148f5adcb7a5"),
    "v0.24.0": ("76c645d3a641c879384afcb43496f0b7db8cc5cb", "aaac9da1d90c6fa4873593a7169c25e8cab3cb3e"),
    "v0.25.0": ("7f551e29ff4ad05615cb38530a8940811f9e5936", "45fa2779fa4bac18a11be590838128dd3a7a2002"),
    "v0.26.0": ("674d43fd68161880c5f8efd11a95c6b1d3012d9a", "00dbc93125a95e222ad2f99acc4c711d064006db"),
    "v0.27.0": ("cfa7c0a93df3384685ec927c6c67d0e8a91d862a", "44320dec26cd04bd08d63d090ea6229606517276"),
    "v0.29.0": ("39aa3909e8e2dfe30f4807aedaadf42c1d8b1a8f", "c44492619ee589fbb5e6c275dcdce2fec886e2f5"),
    "v0.30.0": ("8a79d8ec3973e78065f13638eefc0dc7d4dc6009", "fa181584fd9bcb8c6597fab3af35b9acb2709a45"),
    "v0.31.0": ("89e4d6219805975bd7d253a267e1951badc9f1c0", "ec4cf4aba94e7b697f8d7feed80421b176846f93"),
    "v0.36.0": ("9380e58821092ad05e618fa8a259030136ba43c0", "25903798ab0a3f292f9359ba3a09a32869f1e520"),
    "v0.37.0": ("d791c5c024014784df4a8dac2601e19fb4d300fc", "050eb510d39afe5a8acf7154478f7143e77ca174"),
    "v0.38.0": ("275869dcae4ebcfee6a80253fdabc56033335020", "a97b65b848ca6dcf50add91d1d5aceddc586baee"),
    "v0.39.0": ("a3608b512ed7248499a44c61d954965ed9bdae4d", "ce61896e53f83c044dd5b41afe3babe608a45bc2"),
    "newest": ("58eb52c0803ea9af3abec60841c2a093bdf1f951", "13a281847c422d2029bbd64af8cf54b0073d206d"),
}


def import_path(tree):
    """A tree's own diffusers, and the libraries of its time where ci/environment has installed them."""
    minor = int(re.search(r'__version__ = "0\.(\d+)', (tree / "src/diffusers/__init__.py").read_text("utf-8"))[1])
    names = ["0.24", "0.32"] if minor <= 24 else ["0.32"] if minor <= 32 else ["0.36"] if minor <= 36 else []
    return [tree / "src", *filter(Path.is_dir, (Path(sys.prefix, "older", name) for name in names))]


def other_libraries(name):
    """The folder that ci/environment fills from requirements/NAME.txt, if this is its environment."""
    return list(filter(Path.is_dir, [Path(sys.prefix, name)]))


def assert_passes_ruff(trees):
    names = [write.name for write in trees.plan.writes]
    for command in (["check"], ["format", "--diff"]):
        done = subprocess.run(
            [sys.executable, "-m", "ruff", *command, "--no-cache", *names],
            cwd=trees.patched,
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stdout
