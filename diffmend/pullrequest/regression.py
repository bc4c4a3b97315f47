"""Makes the regression test that goes upstream with a fix.

A target's regression tests share one set-up, `regression_setup.py`, and import what they need from it. Upstream does not
have that module, and each pull request must stand alone. So the test that is sent has the definitions in place of that
import: only those that it uses.
"""

from __future__ import annotations

import ast

from diffmend.errors import FormatError
from diffmend.patchfile import Need, Patch, definitions_from, needs_of
from diffmend.pullrequest.library import module_of

_SETUP = "regression_setup"


def regression_test_of(patch: Patch, upstream_path: str) -> bytes:
    file = patch.regression_test(upstream_path)
    data = file.read_bytes()
    if f"from {_SETUP} import".encode() not in data:
        return data
    needs: list[Need] = []
    own_imports: list[Need] = []  # of upstream's package, which its style puts last, below a blank line
    last_import, is_past_setup = 0, False
    for node in ast.parse(data).body:
        if not isinstance(node, (ast.Import, ast.ImportFrom)):
            break
        is_own = bool(own_imports) or (is_past_setup and node.lineno > last_import + 1)
        last_import = node.end_lineno or node.lineno
        if getattr(node, "module", None) != _SETUP:
            (own_imports if is_own else needs).extend(needs_of(node))
            continue
        is_past_setup = True
        for alias in node.names:
            try:
                needs += definitions_from(patch.target_folder / f"{_SETUP}.py", alias.name)
            except LookupError as error:
                raise FormatError(file, node.lineno, str(error)) from None
    body = b"".join(data.splitlines(keepends=True)[last_import:])
    return module_of(needs, own_imports).encode() + body
