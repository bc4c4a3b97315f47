"""Decides whether a patch fits a file, and works out the edits that put it in. It opens no file.

`fit` in `state.py` is the way in. It works in three stages:

1. Find each hunk's place (`sites`, `matcher`), or say why there is none (`misses`).
2. Check that the user's own code leaves the fix right (`names`, `assumptions`, `flow`, `user_code` and their helpers).
3. Render the new code as edits of the text (`rewrite`, `brackets`, `render`, `imports`).

`soundness` checks the file once all edits are made.
"""

from diffmend.matching.imports import import_block
from diffmend.matching.logs import is_log
from diffmend.matching.marks import ALONE, Marked, function_digest, marked_statements
from diffmend.matching.reachability import unused_around
from diffmend.matching.rewrite import start_of
from diffmend.matching.soundness import Use, call_that_fails, use_without_definition
from diffmend.matching.state import ABSENT, APPLIED, CONFLICT, NOT_NEEDED, PENDING, STATES, Fit, fit, reads_as_applied
from diffmend.matching.vouching import OK_COMMENT
