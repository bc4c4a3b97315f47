"""Reads and checks the files that describe fixes: pins, targets and patches.

`Catalog` is the way in. It gives a `Target`, which holds its `Patch` objects. docs/maintainers/patches.md describes
the formats.
"""

from diffmend.patchfile.catalog import Catalog
from diffmend.patchfile.condition import Answer, Run, answer, any_of, has_word, read_condition
from diffmend.patchfile.condition_words import conditions_in_words, name_in_words
from diffmend.patchfile.history import Derived, UpstreamFix
from diffmend.patchfile.hunks import FilePatch
from diffmend.patchfile.impact import IMPACTS, LABELS
from diffmend.patchfile.known import SOUND_RESULTS, STOCK_FILES, STOCK_FUNCTIONS, Known
from diffmend.patchfile.patch import Patch, Scoped
from diffmend.patchfile.pattern import VARIABLE, Pattern
from diffmend.patchfile.pins import Pin
from diffmend.patchfile.plugin_source import Need, definitions_from, needs_of
from diffmend.patchfile.target import Target
from diffmend.patchfile.variant import Change, CodeVariant, HunkLine, TextVariant, Variant
