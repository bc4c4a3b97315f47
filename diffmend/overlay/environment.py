"""Starts a command, and hands it the patched texts through its environment.

Every Python process below the command inherits that environment, whichever launcher starts it. `site/sitecustomize.py`
is the other end: Python runs it at start-up, and it serves the patched text in place of each file.
"""

from __future__ import annotations

import binascii
import os
import shutil
import signal
import subprocess
import sys
import zlib
from pathlib import Path
from typing import Iterable, Sequence

from diffmend.errors import UserError
from diffmend.overlay.script import is_launcher, is_python
from diffmend.patchfile import Target
from diffmend.planning import Plan
from diffmend.workspace import Tree

_CHUNK = 30_000  # Windows allows 32,767 characters in a variable, and Linux 131,072
_SITE, _VARIABLE = Path(__file__).with_name("site"), "DIFFMEND_OVERLAY"


def launch(words: Sequence[str], python: str | None, plans: Sequence[Plan], barred: Iterable[Path]) -> int:
    """The first plan's tree gets no bytecode, and the `barred` files refuse to run."""
    texts = dict.fromkeys(barred, b"")
    for plan in plans:
        for name, old, new in plan.writes:
            if old is None or new is None or not (plan.tree.single or name.endswith(".py")):
                raise UserError(f"{name} is new or not Python, so it cannot be patched in memory; use apply on a copy")
            texts[plan.tree.locate(name)] = new
    environment = _environment(plans[0].target, plans[0].tree, texts) if plans else dict(os.environ)
    return _become(*_with_python(words, python, environment))


def with_site(words: Sequence[str], python: str | None) -> tuple[list[str], dict[str, str]]:
    """Return a command and an environment in which every Python process runs our `sitecustomize`, without any fix."""
    path = os.pathsep.join(filter(None, [str(_SITE), os.environ.get("PYTHONPATH")]))
    return _with_python(words, python, {**os.environ, "PYTHONPATH": path})


def _with_python(
    words: Sequence[str], python: str | None, environment: dict[str, str]
) -> tuple[list[str], dict[str, str]]:
    if python:
        python = _found(python)
        # As in an activated environment, for a shell script and for the processes that a launcher starts.
        environment["PATH"] = os.pathsep.join([os.path.dirname(python), *os.get_exec_path()])
    return _command(words, python), environment


def _found(python: str) -> str:
    path = shutil.which(os.path.expanduser(python))
    if not path:
        raise UserError(f"cannot start {python}; name an interpreter with --python")
    return os.path.abspath(path)


def _command(words: Sequence[str], python: str | None) -> list[str]:
    """`torchrun` should be that of the chosen interpreter's environment, even if it is not activated."""
    program, interpreter = words[0], python or sys.executable
    if program.endswith(".py"):
        return [interpreter, *words]
    if python and program in ("python", "python3"):
        return [python, *words[1:]]
    folder = os.path.dirname(interpreter)
    found = shutil.which(program, path=folder)
    is_beside = found and os.path.samefile(os.path.dirname(found), folder)
    if python and is_launcher(program) and not is_beside:
        advice = "write `python` there" if is_python(program) else "install it there"
        raise UserError(f"{program} is not in the environment of --python {python}; {advice}, or leave --python out")
    return [found or program, *words[1:]]


def _environment(target: Target, tree: Tree, texts: dict[Path, bytes]) -> dict[str, str]:
    environment = dict(os.environ)
    parts = [os.fsencode(tree.root)]
    for path, text in texts.items():
        parts += [os.fsencode(path), text]
    packed = binascii.b2a_base64(zlib.compress(b"\0".join(parts), 1), newline=False).decode()
    starts = range(0, len(packed), _CHUNK)
    environment[_VARIABLE] = str(len(starts))
    for number, start in enumerate(starts):
        environment[f"{_VARIABLE}_{number}"] = packed[start : start + _CHUNK]

    folders = [str(_SITE)]
    if not tree.single:
        folders += [str(tree.root / name) for name in target.import_folders]
    if os.environ.get("PYTHONPATH"):
        folders.append(os.environ["PYTHONPATH"])
    environment["PYTHONPATH"] = os.pathsep.join(folders)
    return environment


def _become(command: list[str], environment: dict[str, str]) -> int:
    """The command takes this process's place, so its signals and its exit status are its own."""
    try:
        if sys.platform == "win32":  # which has no real exec; the console sends Ctrl-C to both
            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call(command, env=environment)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a shell script would inherit that
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise UserError(f"cannot start {command[0]} ({error.strerror}); check its name, or --python") from None
