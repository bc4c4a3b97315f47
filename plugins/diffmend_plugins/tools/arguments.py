"""Parses a tool's command line. People paste their training flags into it, so no error may show a flag's value."""

from __future__ import annotations

import re
import sys
from argparse import ArgumentParser, Namespace
from itertools import takewhile
from typing import NoReturn, Sequence


class ToolParser(ArgumentParser):
    """Its errors name a flag that it cannot make out, and never that flag's value."""

    def read(self, arguments: Sequence[str] | None) -> Namespace:
        """Refuses unknown flags, except those after `--script`, which are the training script's own."""
        words = list(sys.argv[1:] if arguments is None else arguments)
        args, unknown = self.parse_known_args(words)
        if getattr(args, "script", None):
            own = list(takewhile(lambda word: word.partition("=")[0] != "--script", words))
            unknown = [word for word in unknown if word.startswith("-") and word in own]
        flags = [re.split(r"[=\s]", word)[0] for word in unknown if word.startswith("-")]
        if flags:
            self.error(f"unrecognized arguments: {' '.join(flags)}")
        if unknown:
            self.error("unrecognized arguments: a word that is the value of no flag; check your quotes")
        return args

    def error(self, message: str) -> NoReturn:
        message = re.sub(r"(?s)^(ambiguous option: [^=\s]+)=.*( could match )", r"\1\2", message)
        super().error(re.sub(r"(?s)ignored explicit argument .*", "it takes no value", message))
