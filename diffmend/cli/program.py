"""Parses the command line, runs the command, and turns what goes wrong into one line and an exit status."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import re
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from typing import Any, NoReturn, Sequence

from diffmend import __version__
from diffmend.cli import output
from diffmend.cli.commands import ALTERNATIVES, COMMANDS, OPTIONS, Command, path
from diffmend.cli.settings import settings_for
from diffmend.errors import Conflict, UserError, unknown
from diffmend.system.secrets import without_values

_DEFAULT = "apply"
_EXIT_STATUS = "exit status: 0 done, 1 a conflict, a failed proof or a fault found, 2 a wrong call or bad input"


class _Parser(ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        # An abbreviation would break with the next new option.
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{without_values(message)}; see --help")


def main(arguments: Sequence[str] | None = None) -> int:
    # Syntax trees are a great many objects and little garbage. Collecting them, also at exit, is time lost.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    output.show_notices()
    words = list(sys.argv[1:] if arguments is None else arguments)
    output.hide_secrets_of(words)
    try:
        args = _parse(words)
        args.settings = settings_for(args)
        args.python = args.python or args.settings.python
        status: int = import_module(f"diffmend.cli.{args.command}").run(args)
        return status
    except (UserError, Conflict) as error:
        output.note(f"error: {error}")
    except BrokenPipeError:
        # Python would report the closed pipe once more when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except OSError as error:
        output.note(f"error: {error}; mend that and run the command again")
    except KeyboardInterrupt:
        output.note("Interrupted; the next command picks up from here.")
        return 130
    return 2


def _parser() -> ArgumentParser:
    parser = _Parser(prog=output.program(), usage="%(prog)s [COMMAND] [options]", description=_overview())
    parser.add_argument("--version", action="version", version=f"diffmend {__version__}")
    subparsers = parser.add_subparsers(dest="command", help=argparse.SUPPRESS)
    for name, command in COMMANDS.items():
        examples = "".join(f"  {output.program()} {example}\n" for example in command.examples)
        subparser = subparsers.add_parser(
            name,
            prog=f"{output.program()} {name}",
            usage=f"%(prog)s {command.usage}",
            description=f"{command.summary}\n{command.details}",
            epilog=f"example:\n{examples}\n{'' if name == 'watch' else _EXIT_STATUS}",
            add_help=not command.is_tool,
        )
        _add_options(subparser, command)
        if command.takes_paths:
            subparser.add_argument("paths", nargs="*", metavar="PATH", help="files and folders; default: here")
    subparsers.choices["explain"].add_argument("text", nargs="+", metavar="NAME", help="a patch, or an error's text")
    subparsers.choices["rebase"].add_argument("file", type=path, metavar="FILE", help="your copy of a script")
    return parser


def _overview() -> str:
    lines = ["Finds and mends the faults of upstream's diffusion training scripts. Each command has its own --help."]
    heading = None
    for name, command in COMMANDS.items():
        if command.purpose != heading:
            heading = command.purpose
            lines += ["", f"{heading}:"]
        lines.append(f"  {name:10}{command.summary}")
    return "\n".join(lines)


def _add_options(parser: ArgumentParser, command: Command) -> None:
    groups = {}
    for flags in ALTERNATIVES:
        if set(flags).issubset(command.options):
            groups.update(dict.fromkeys(flags, parser.add_mutually_exclusive_group()))
    for flag, settings in OPTIONS.items():
        if flag in command.options:
            groups.get(flag, parser).add_argument(flag, **settings)
        else:  # so that shared code can read any option
            parser.set_defaults(**{settings.get("dest", flag[2:].replace("-", "_")): settings.get("default")})
    if command.is_tool:  # the tool's own help follows ours
        parser.add_argument("-h", "--help", action="store_true", help="show this text")
        parser.set_defaults(help_text=parser.format_help)


def _parse(words: list[str]) -> Namespace:
    """Beside the options, the result has `words`, which followed `--`, and for a tool `tool_arguments`."""
    end = words.index("--") if "--" in words else len(words)
    options, after = words[:end], words[end + 1 :]
    if not options or (options[0].startswith("-") and options[0] not in ("-h", "--help", "--version")):
        options = [_DEFAULT, *options]
    elif not options[0].startswith("-") and options[0] not in COMMANDS:
        raise UserError(unknown("command", options[0], COMMANDS))
    args, rest = _parser().parse_known_args(options)
    args.typed, args.words = words, after
    command = COMMANDS[args.command]
    if command.is_tool:
        args.tool_arguments = rest
        return args
    _refuse_other_options(args.command, rest)
    if command.takes_paths:
        args.paths += rest  # argparse takes only the first run of paths between options
    elif rest and rest[0] in COMMANDS:
        raise UserError(f"the command comes first, as in `{output.program()} {rest[0]} --target NAME`")
    elif rest:
        raise UserError(f"unrecognized argument {rest[0]}; see --help")
    if after and not command.takes_command:
        raise UserError("only `run`, `watch`, `scan`, `audit` and `check` take a command after --")
    return args


def _refuse_other_options(name: str, words: list[str]) -> None:
    """A command refuses an option that it does not use, because the user expects that option to do something."""
    for word in words:
        if not word.startswith("-"):
            continue
        flag = re.split(r"[=\s]", word)[0]  # its value may be a secret
        owners = [other for other, command in COMMANDS.items() if flag in command.options]
        if not owners:
            raise UserError(f"unrecognized argument {flag}; see --help")
        advice = "leave it out, or name that command first"
        raise UserError(f"{flag} can only go with {' or '.join(owners)}, not with {name}; {advice}")
