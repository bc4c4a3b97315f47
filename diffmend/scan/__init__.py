"""Finds copies of upstream's scripts in a folder, and the known faults that they, or the commands that start them, meet.

It runs none of the user's code. `files` lists the files, and `sorting` says what each is a copy of. `flags`, `launchers`
and `facts` work out what is true of a command's run, and `findings` reads the faults off a plan, and `history` those
that upstream has mended since. `workarounds` finds the owner's lines that put a finding in doubt.
`general` adds what the rules see in any trainer. `scanning` puts these together for one set of files, and `survey` for a whole scan. `mending` applies the fixes.
"""

from diffmend.scan.facts import FACTS
from diffmend.scan.files import Listing, files_in, folders_with_records
from diffmend.scan.findings import Finding, ScannedScript, scripts_in
from diffmend.scan.flags import FlagChanges, changed_flags, parsed_flags, values_of
from diffmend.scan.launchers import settings_of
from diffmend.scan.mending import Mending
from diffmend.scan.scanning import Scan
from diffmend.scan.sorting import FileSet, Unchecked, sort_out
from diffmend.scan.survey import Subject, Survey, Verdict
