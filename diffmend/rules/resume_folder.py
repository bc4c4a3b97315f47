"""Finds a resume that keeps only the last part of the checkpoint's path, and looks for that in another folder."""

from __future__ import annotations

import ast
from typing import Iterator

from diffmend.rules.code import Code, called, has_word, names_in, words_in
from diffmend.rules.rule import Hit, Rule

_LOADS = ("load_state", "load_checkpoint", "load")
_RESUME = r"(?i)resume"
_USUAL = 'resume_from_checkpoint and maybe("the checkpoint lies outside --output_dir")'  # which `scan` can settle


def _find(code: Code) -> Iterator[Hit]:
    for load in code.calls(*_LOADS):
        given = [*load.args, *(keyword.value for keyword in load.keywords)][:1]
        paths = code.origins(given[0]) if given else []
        # The path that was given must reach the load by its last part alone.
        of_resume = [path for path in paths if has_word([path], _RESUME)]
        if of_resume and all(map(_is_last_part, of_resume)) and has_word(paths, r"(?i)(dir|folder|root|path)$"):
            is_usual = "args.resume_from_checkpoint" in names_in(of_resume[0]) and has_word(paths, "^output_dir$")
            yield Hit(load, _USUAL if is_usual else 'maybe("it resumes from a checkpoint in another folder")')


def _is_last_part(node: ast.expr) -> bool:
    if isinstance(node, ast.Call):  # a flag that is joined to a folder first is meant as a name
        return called(node) == "basename" and not has_word([node], "^join$")
    if isinstance(node, ast.Subscript):  # as in `path.split("/")[-1]`
        return called(node.value) in ("split", "rsplit") and "/" in words_in(node) and "USub" in ast.dump(node.slice)
    return isinstance(node, ast.Attribute) and node.attr == "name"


RULE = Rule(
    name="resume-folder",
    impact="model",
    harm="A resume drops the folder of the checkpoint that it is given, and loads one of that name from another folder, or crashes.",
    cause="The script takes the checkpoint's name to read the step from it, and then builds the path anew from that name.",
    remedy="Load the path as it was given, and take only the step from its last part.",
    words=("resume",),
    find=_find,
    covered_by=("resume-path",),
)
