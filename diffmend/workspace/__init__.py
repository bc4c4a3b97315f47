"""The user's files: finding and reading them, their record, and writing them safely."""

from diffmend.workspace.checkout import Origin, created_tree, existing_tree, recovered, viewed_tree, with_its_record
from diffmend.workspace.files import File, Files, is_in
from diffmend.workspace.record import RECORD, Record, read_record
from diffmend.workspace.snapshot import copy_code, unpatch_into, write_into
from diffmend.workspace.tree import Tree
from diffmend.workspace.writer import Write, interrupted, writing
