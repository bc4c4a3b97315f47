"""Tells from a script's text how it loads its data, and what it does with a row. The script's name plays no part."""

from __future__ import annotations

import ast
import re
from pathlib import Path
from typing import NamedTuple

from diffmend_plugins.tools.images.reading import text_of
from diffmend_plugins.tools.reporting import NotCheckedError


class Script(NamedTuple):
    defaults: dict[str, object]  # of each flag that it declares; None where that is no literal
    lists_folder: bool  # as textual inversion does, without `datasets`
    loads_name: bool  # --dataset_name
    loads_jsonl: bool  # --jsonl_for_train
    loads_folder: bool  # --train_data_dir, as it would a --dataset_name
    loads_image_folder: bool  # --train_data_dir, with every file below it in one split of images
    passes_data_dir: bool  # --train_data_dir is a folder within --dataset_name
    refuses_two_sources: bool
    opens_paths: bool  # a column of text may hold the paths of pictures
    casts_paths: bool  # an edit has `datasets` open those paths
    takes_caption_lists: bool
    takes_longest_caption: bool  # of such a list, where the others draw one
    always_crops: bool  # it takes the middle square of each picture of a pair, where the others give both one shape
    crops_on_request: bool  # with --center_crop


def read_script(path: Path) -> Script:
    try:
        tree = ast.parse(text_of(path))
    except (SyntaxError, ValueError) as error:
        raise NotCheckedError(f"Python cannot read {path} ({error}); mend the script first") from None
    code = ast.unparse(tree)  # which has one layout and no comments

    def has(pattern: str) -> bool:
        return bool(re.search(pattern, code))

    return Script(
        defaults=_defaults(tree),
        lists_folder=has(r"\bdata_root=\w+\.train_data_dir\b"),
        loads_name=has(r"\bload_dataset\((path=)?\w+\.dataset_name\b"),
        loads_jsonl=has(r"\bload_dataset\('json', data_files=\w+\.jsonl_for_train\b"),
        loads_folder=has(r"\bload_dataset\((path=)?\w+\.train_data_dir\b"),
        loads_image_folder=has(r"\bload_dataset\('imagefolder', data_files=") and has(r"\.train_data_dir, '\*\*'\)"),
        passes_data_dir=has(r"\.dataset_name\b.*\bdata_dir=\w+\.train_data_dir\b"),
        refuses_two_sources=has("only one of `--dataset_name`"),
        opens_paths=has(r"Image\.open\((\w+)\).* for \1 in \w+\[.*column\]")
        or has(r"def convert_to_np\((\w+).*\n.*isinstance\(\1, str\)"),
        casts_paths=has(r"\.cast_column\(.*Image"),
        takes_caption_lists=has(r"isinstance\(.*caption.*, \(?list\b"),
        takes_longest_caption=has(r"\bmax\(\w+, key=len\)"),
        always_crops=has(r"\bResize\(\w+\.resolution\b"),
        crops_on_request=has(r"\bImageOps\.fit\("),
    )


def _defaults(tree: ast.Module) -> dict[str, object]:
    defaults: dict[str, object] = {}
    for node in ast.walk(tree):
        if not (isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "add_argument"):
            continue
        default = next((keyword.value for keyword in node.keywords if keyword.arg == "default"), None)
        for name in node.args:
            if isinstance(name, ast.Constant) and str(name.value).startswith("--"):
                defaults[str(name.value)[2:]] = default.value if isinstance(default, ast.Constant) else None
    return defaults
