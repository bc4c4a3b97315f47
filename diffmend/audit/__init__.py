"""Has a target's auditor train scripts, and finds out which patches cure what it saw."""

from diffmend.audit.comparing import HARM, NOT_MEASURED, Comparison, Fixes, settle
from diffmend.audit.cures import excuse_older, name_cures
from diffmend.audit.running import Cell, Findings, Script, run_auditor
from diffmend.audit.scripts import plans_for, scripts_named, tree_for
from diffmend.audit.variants import SIDES, with_sides
