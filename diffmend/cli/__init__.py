"""The command line, and all printing. Each command is a module with its arguments, its help and its report."""

from diffmend.cli.program import main
