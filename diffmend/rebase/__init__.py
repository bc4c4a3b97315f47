"""Carries the user's edits of an old copy onto the pinned script. It writes none of the user's files.

`origins` finds the version that the copy came from, `merging` has git merge the two sets of changes, and `clashes` finds
the lines that merged without a conflict and would still fail.
"""

from diffmend.rebase.merging import Merge, merged
from diffmend.rebase.origins import Version, origin_of, pinned_version
