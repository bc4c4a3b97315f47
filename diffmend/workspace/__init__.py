"""Reads and writes the user's files.

A `Tree` is a checkout or one copied script. `Files` shows its files as they would be without the fixes in its record,
which is what patches are matched against. `writing` changes them, all or none.
"""

from diffmend.workspace.checkout import Origin, created_tree, existing_tree, recovered, viewed_tree, with_its_record
from diffmend.workspace.files import File, Files, has_trace_of
from diffmend.workspace.modules import module_with_the_flags, modules_beside
from diffmend.workspace.record import RECORD, Record, read_record
from diffmend.workspace.snapshot import copy_code, unpatch_into, write_into
from diffmend.workspace.tree import SingleFile, Tree
from diffmend.workspace.writer import Write, interrupted, writing
