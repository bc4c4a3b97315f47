"""Carries out `diffmend watch`: it runs a command unchanged, and gathers what the watcher in its processes sees.

The watcher itself needs torch, and is `diffmend_plugins.watch`. `catalog` reads the names and texts of its checks, `logs`
reads what its processes write, and `running` starts the command and waits for it.
"""

from diffmend.watch.catalog import check_texts
from diffmend.watch.logs import CheckState, Logs, WatchFinding
from diffmend.watch.running import watch
