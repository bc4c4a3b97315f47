"""Pins, targets and patches, parsed and checked."""

from diffmend.patchfile.catalog import Catalog
from diffmend.patchfile.condition import CODE, Answer
from diffmend.patchfile.known import SOUND_RESULTS, STOCK_FILES, STOCK_FUNCTIONS, Known
from diffmend.patchfile.patch import SEVERITIES, Anchor, FilePatch, Patch, Scoped
from diffmend.patchfile.pattern import VARIABLE, Pattern
from diffmend.patchfile.pins import Pin
from diffmend.patchfile.plugin_source import Need
from diffmend.patchfile.shape import Change, Shape
from diffmend.patchfile.target import Target
