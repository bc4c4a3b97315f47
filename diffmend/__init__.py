"""diffmend's engine: it finds, plans and writes fixes for training scripts.

It needs only the standard library and git, and it never imports torch or the plugins, so it runs in any training
environment. To read it, start at `cli/apply.py` and follow the calls to `planning.Plan`. docs/maintainers/architecture.md
describes the packages.
"""

__version__ = "0.2.0"
