"""Reads `diffmend.ini`, in which a project keeps the options that it would otherwise give to every command.

The nearest such file at or above the path that a command works on counts, and the command line wins over it.
"""

from __future__ import annotations

import configparser
import os
from argparse import Namespace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple, Sequence

from diffmend.errors import UserError, unknown

_NAME, _SECTION = "diffmend.ini", "diffmend"
_KEYS = ("skip", "with", "exclude", "python")


class Settings(NamedTuple):
    file: Path = Path(_NAME)
    skip: Sequence[str] = ()
    extra: Sequence[str] = ()  # of `with`
    exclude: Sequence[str] = ()
    python: str | None = None

    def excludes(self, file: Path) -> bool:
        """A pattern matches a path from the settings' folder, or the name of a file or folder at any depth."""
        if not self.exclude:
            return False
        path = Path(os.path.abspath(file))
        if self.file.parent not in path.parents:
            return False
        relative = path.relative_to(self.file.parent)
        spellings = [*relative.parts, relative.as_posix(), *(folder.as_posix() for folder in relative.parents)]
        return any(fnmatchcase(spelling, pattern) for pattern in self.exclude for spelling in spellings[:-1])


def settings_for(args: Namespace) -> Settings:
    named = [*getattr(args, "paths", ()), args.file, args.checkout, "."]
    start = Path(os.path.abspath(os.path.expanduser(next(filter(None, named)))))
    for folder in (start, *start.parents):
        if os.path.isfile(folder / _NAME):
            return _read(folder / _NAME)
    return Settings()


def _read(file: Path) -> Settings:
    parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
    try:
        parser.read_string(file.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8; save it as UTF-8") from None
    except configparser.MissingSectionHeaderError:
        raise UserError(f"{file} must start with the line [{_SECTION}]") from None
    except configparser.Error as error:
        raise UserError(f"cannot read {file}: {error.message}") from None
    values = dict(parser.defaults())
    for section in parser.sections():
        if section.strip().lower() != _SECTION:
            raise UserError(f"{file}: {unknown('section', section, [_SECTION])}")
        values.update(parser[section])
    for key in values.keys() - _KEYS:
        raise UserError(f"{file}: {unknown('setting', key, _KEYS)}")
    patterns = [Path(item.replace("\\", "/")).as_posix() for item in _items(values.get("exclude", ""))]
    python = os.path.expanduser(values.get("python", "").strip("\"'"))
    return Settings(
        file=file,
        skip=" ".join(_items(values.get("skip", ""))).split(),
        extra=" ".join(_items(values.get("with", ""))).split(),
        exclude=patterns,
        python=str(file.parent / python) if os.path.dirname(python) else python or None,
    )


def _items(text: str) -> list[str]:
    """Commas and line breaks separate them. A path may have spaces."""
    items = [item.strip().strip("\"'") for item in text.replace("\n", ",").split(",")]
    return list(filter(None, items))
