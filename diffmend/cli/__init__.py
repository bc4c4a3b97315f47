"""The command line, and all printing.

`commands` declares every command with its help and its options, `program` parses the command line, and the module that
is named after the command carries it out.
"""

from diffmend.cli.program import main
