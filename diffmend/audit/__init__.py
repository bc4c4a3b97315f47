"""Has a target's auditor train scripts, and finds out which patches cure what it saw."""

from diffmend.audit.cures import name_cures
from diffmend.audit.running import Cell, Script, run_auditor
from diffmend.audit.scripts import plans_for, scripts_named, tree_for

__all__ = ["Cell", "Script", "name_cures", "plans_for", "run_auditor", "scripts_named", "tree_for"]
