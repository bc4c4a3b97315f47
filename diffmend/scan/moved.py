"""Looks for a fault's code in the modules beside a script, where the script itself no longer has it.

A patch counts as not needed in a script that lacks the feature in which its fault lies. That would be a false all-clear
if the owner has only moved that code to a module of their own.
"""

from __future__ import annotations

from pathlib import Path

from diffmend.patchfile import FilePatch, TextVariant, has_word
from diffmend.syntax.source import Source


def module_with_the_code(part: FilePatch, source: Source, modules: dict[Path, Source]) -> Path | None:
    """Return a module that has one of the features which the script lacks."""
    if not modules:
        return None
    features = list(part.features.values())
    for variant in part.variants:
        if isinstance(variant, TextVariant) and variant.lacking:
            features.append([line.text for line in variant.lines])
    for words in features:
        if _has_any(source, words):
            continue
        for file, module in modules.items():
            if _has_any(module, words):
                return file
    return None


def _has_any(source: Source, words: list[str]) -> bool:
    return any(has_word(source.code, word) for word in words)
