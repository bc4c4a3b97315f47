"""Finds copies of upstream's scripts, and the known faults that they or one command meet. It runs none of them."""

from diffmend.scan.files import python_files
from diffmend.scan.findings import Finding, Script, patches_for, scripts_in
from diffmend.scan.flags import parsed_flags, values_of
from diffmend.scan.sorting import Group, Unchecked, sort_out
