"""Starts a command with a plan's fixes in memory."""

from diffmend.overlay.command import plan_run
from diffmend.overlay.environment import launch
