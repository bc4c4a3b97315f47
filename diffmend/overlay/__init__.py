"""Carries out `diffmend run`: it starts a command with the fixes in memory, and changes no file.

`script` finds the Python script that the command starts, `command` plans the files that it needs, and `environment`
hands the patched texts to it.
"""

from diffmend.overlay.command import plan_run
from diffmend.overlay.environment import launch, with_site
