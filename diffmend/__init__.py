"""The patch engine. It needs the standard library and git, and never imports torch or the plugins."""

__version__ = "0.2.0"
