"""Finds the command, runs it, and turns what goes wrong into one line and an exit status."""

from __future__ import annotations

import argparse
import atexit
import gc
import os
import re
import sys
from argparse import ArgumentParser, Namespace
from importlib import import_module
from typing import NoReturn, Sequence

from diffmend import __version__
from diffmend.cli import output, shared
from diffmend.errors import Conflict, UserError, unknown
from diffmend.system.secrets import without_values

_TOOLS = ("check", "export", "selftest")  # they hand what they do not know to the target's own tool
COMMANDS = ("scan", "apply", "list", "status", "diff", "revert", "run", "audit", *_TOOLS, "verify", "pr")


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UserError(f"{without_values(message)}; see --help")


def _parser(name: str) -> ArgumentParser:
    command = import_module(f"diffmend.cli.{name}")
    about, _, example = str(command.__doc__).partition("example:\n")
    parser = _Parser(
        prog=f"{output.program()} {name}",
        usage="%(prog)s " + getattr(command, "USAGE", "--target NAME [options]"),
        description=about,
        epilog=f"example:\n{example.replace('diffmend', output.program())}\n"
        "exit status: 0 done, 1 a conflict, a failed proof or a fault found, 2 a wrong call or bad input",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,  # an abbreviation would break with the next new option
        add_help=False,
    )
    parser.add_argument("command", nargs="?", help=argparse.SUPPRESS)
    shared.add(parser, command.SHARED)
    for flag, settings in getattr(command, "OWN", {}).items():
        parser.add_argument(flag, **settings)
    parser.add_argument("-h", "--help", action="store_true", help="show this text")
    parser.add_argument("--version", action="version", version=f"diffmend {__version__}")
    parser.set_defaults(run=command.run, parser=parser)
    return parser


def _parse(words: list[str]) -> Namespace:
    """A command gets only the options that it uses. Any other is refused, since the user expects it to do something."""
    split = words.index("--") if "--" in words else len(words)
    options, after = words[:split], words[split + 1 :]
    name = _command_among(options)
    args, rest = _parser(name).parse_known_args(options)
    args.typed = words
    if name in _TOOLS:
        args.words = [*rest, *after]
        return args
    flags = [re.split(r"[=\s]", word)[0] for word in rest if word.startswith("-")]
    if flags:
        raise UserError(_not_taken(flags[0], name))
    if args.command not in (None, name):
        raise UserError(unknown("command", args.command, COMMANDS))
    if name == "scan":
        args.paths = rest  # argparse takes no paths between options
    elif rest:
        raise UserError(f"unrecognized argument {rest[0]}; see --help")
    if after and name not in ("run", "audit", "scan"):
        raise UserError("only `run`, `scan`, `audit` and `check` take a command after --")
    args.words = after
    return args


def _command_among(words: list[str]) -> str:
    """The command may stand anywhere, and an option's value may read like one, as in `--checkout diff`."""
    if words and words[0] in COMMANDS:
        return words[0]
    parser = _Parser(add_help=False, allow_abbrev=False, conflict_handler="resolve")
    parser.add_argument("command", nargs="?")
    shared.add(parser, shared.EVERY)
    for name in filter(words.__contains__, COMMANDS):
        for flag, settings in getattr(import_module(f"diffmend.cli.{name}"), "OWN", {}).items():
            parser.add_argument(flag, **settings)
    found: str | None = parser.parse_known_args(words)[0].command
    return found if found and found in COMMANDS else "apply"


def _not_taken(flag: str, command: str) -> str:
    owners = [name for name in COMMANDS if flag in _parser(name)._option_string_actions]
    if not owners:
        return f"unrecognized argument {flag}; see --help"
    return (
        f"{flag} can only go with {' or '.join(owners)}, not with {command}; leave it out, or name that command first"
    )


def _run(args: Namespace) -> int:
    if args.help:
        commands = "".join(f"  {name:10}{str(_parser(name).description).splitlines()[0]}\n" for name in COMMANDS)
        overview = f"Mends upstream diffusion training scripts. The default command is apply; each has its own --help.\n\n{commands}\n"
        output.say(("" if args.command else overview) + args.parser.format_help())
        if not (args.command in _TOOLS and args.target):
            sys.exit(0)
        args.words = ["--help"]
    status: int = args.run(args)
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    # Syntax trees are a great many objects and little garbage. Collecting them, also at exit, is time lost.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    output.show_notices()
    words = list(sys.argv[1:] if arguments is None else arguments)
    output.hide_secrets_of(words)
    try:
        return _run(_parse(words))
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
