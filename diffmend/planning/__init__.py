"""Works out what a selection of patches would do to a tree. It writes nothing.

Every command is a use of one `Plan`: `status` shows its states, `diff` and `apply` take its writes, and `scan` reads
its faults. `plan_revert` is the way back, and `identify` says which upstream file a renamed script is a copy of.
"""

from diffmend.planning.copies import identify, likeliest, resembles, shares_no_keyword, unpatched_copies
from diffmend.planning.edited import Edited, edited_in
from diffmend.planning.ignoring import ignored_in
from diffmend.planning.plan import Outcome, Plan, Unit
from diffmend.planning.reverting import Reversal, plan_revert
from diffmend.planning.rewritten import line_in, line_named_in
from diffmend.planning.selection import Part, Selection, reach
