"""What a package has to say while it works. `cli` shows INFO as a note, and DEBUG as progress."""

from __future__ import annotations

import logging

log = logging.getLogger("diffmend")
