"""Reads the comment by which a user vouches that a statement of their own stays right with a fix."""

from __future__ import annotations

import ast
import re

from diffmend.syntax.nodes import last_line_of_head
from diffmend.syntax.source import Source

OK_COMMENT = "# diffmend: ok"


def is_vouched_for(source: Source, node: ast.stmt) -> bool:
    return bool(re.search(r"(?i)#\s*diffmend\s*:\s*ok\b", source.lines(node.lineno, last_line_of_head(node))))
