"""What a selection of patches would do to a tree. It writes nothing."""

from diffmend.planning.copies import identify, likeliest, resembles, unpatched_copies
from diffmend.planning.edited import Edited, edited_in
from diffmend.planning.plan import Outcome, Plan, Unit
from diffmend.planning.reverting import Reversal, plan_revert
from diffmend.planning.rewritten import line_in
from diffmend.planning.selection import Selection, reach
