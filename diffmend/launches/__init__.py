"""Finds the training commands in what people launch: shell scripts, Slurm jobs, notebooks and typed command lines.

Nothing is run. `lexer` and `parser` read shell text, `shell` follows its variables and folders, `notebooks` does the same
for cells, and `finding` picks the commands that start a Python script and looks for that script.
"""

from diffmend.launches.finding import Launch, is_launch_file, launches_in, typed_launches
from diffmend.launches.lexer import NotUnderstood, simple_commands
from diffmend.launches.shell import SUFFIXES, Place, read_text
