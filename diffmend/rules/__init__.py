"""The general rules: faults that show in the syntax tree of any trainer, whether or not diffmend knows the script.

Each rule is one module with a `RULE`. `code` answers the questions that they share. A rule reports and mends nothing,
and stays quiet wherever the file does not show the whole fault.
"""

from diffmend.rules import (
    misplaced_clip,
    never_zeroed,
    none_seed,
    resume_folder,
    same_order,
    scaled_clip,
    schedule_length,
    spent_parameters,
    unused_prepared,
    validation_casts,
    validation_reseeds,
)
from diffmend.rules.rule import Hit, Rule, hits_in

_MODULES = (
    *(misplaced_clip, never_zeroed, none_seed, resume_folder, same_order, scaled_clip, schedule_length),
    *(spent_parameters, unused_prepared, validation_casts, validation_reseeds),
)
RULES = {module.RULE.name: module.RULE for module in _MODULES}
