"""The logger through which packages talk to the user while they work, since only `cli` prints.

`cli` shows a message of level INFO as a note, and one of level DEBUG as a progress line.
"""

from __future__ import annotations

import logging

log = logging.getLogger("diffmend")
