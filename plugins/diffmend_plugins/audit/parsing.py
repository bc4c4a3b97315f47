"""Learns a script's flags by running it until it parses them. It changes argparse for good: use it in a forked process."""

from __future__ import annotations

from argparse import ArgumentParser
from pathlib import Path
from typing import Any, Sequence

from diffmend_plugins.audit.confine import Unmeasurable, confined
from diffmend_plugins.harness.scripts import run_script
from diffmend_plugins.harness.spying import around


class _Parsed(BaseException):
    pass


def defaults_of(script: str, scratch: Path, model_flags: Sequence[str]) -> dict[str, object]:
    """Return each flag's default, or None for one that is no plain value. The script's own parser has one of `model_flags`."""

    def stop(real: Any, parser: ArgumentParser, *args: Any, **kwargs: Any) -> Any:
        flags = {}
        for flag, action in parser._option_string_actions.items():
            flags[flag] = action.default if type(action.default) in (bool, int, float, str) else None
        if any(flag in flags for flag in model_flags):
            raise _Parsed(flags)
        return real(parser, *args, **kwargs)

    around(ArgumentParser, "parse_known_args", stop)
    try:
        with confined(scratch):
            run_script(script, [])
    except _Parsed as parsed:
        return dict(parsed.args[0])
    raise Unmeasurable(f"the script takes no {model_flags[0]} through argparse")
