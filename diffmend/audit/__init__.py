"""The engine's half of `diffmend audit`: it chooses the scripts, and finds out which patches cure what was seen.

The training itself needs torch, so the target's *auditor* does it in the user's interpreter. For diffusers that is
`diffmend_plugins.audit`. It runs each script in each scenario, and reports one *cell* for each such pair.
"""

from diffmend.audit.comparing import HARM, NOT_MEASURED, Comparison, Fixes, settle
from diffmend.audit.cures import excuse_older, name_cures
from diffmend.audit.running import AuditedScript, Cell, Legend, run_auditor
from diffmend.audit.scripts import plans_for, scripts_named, tree_for
from diffmend.audit.variants import SIDES, with_sides
