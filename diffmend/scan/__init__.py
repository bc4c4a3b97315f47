"""Finds copies of upstream's scripts in a folder, and the known faults that they, or one command, meet.

It runs none of the user's code. `files` lists the Python files, `sorting` says what each is a copy of, `flags` works out
what a command sets, and `findings` reads the faults off a plan. `scanning` puts these together for one set of files.
"""

from diffmend.scan.files import python_files
from diffmend.scan.findings import Finding, ScannedScript, scripts_in
from diffmend.scan.flags import parsed_flags, values_of
from diffmend.scan.scanning import Scan
from diffmend.scan.sorting import FileSet, Unchecked, sort_out
