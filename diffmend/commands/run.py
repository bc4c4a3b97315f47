from __future__ import annotations

import binascii
import os
import signal
import sys
import zlib
from pathlib import Path

from diffmend import checkout, output, report
from diffmend.catalog import Target
from diffmend.copies import unpatched_copies
from diffmend.errors import UserError
from diffmend.files import Files
from diffmend.options import Options
from diffmend.overlay import sitecustomize
from diffmend.plan import Plan
from diffmend.tree import Tree

_CHUNK = 30_000  # Windows allows 32,767 characters in a variable, and Linux 131,072


def run(options: Options) -> int:
    if not options.program:
        raise UserError("name what to run: run --target NAME -- SCRIPT ARGS")
    target = options.load_target()
    tree = checkout.recovered(checkout.created(options, target))
    command, script = _command(options, tree)
    target, left_out = _narrowed(target, tree, script)
    plan = Plan(target, Files(tree, target.name, target.known), options.selection)
    if plan.conflicts:
        report.show_conflicts(plan)
        return 1
    for write in plan.writes:
        if write.old is None or write.new is None or not (tree.only or write.name.endswith(".py")):
            raise UserError(
                f"{write.name} is new or not Python, so it cannot be patched in memory; use apply on a copy"
            )
    for name, path in unpatched_copies(plan, [script] if script else []):
        output.note(
            f"note: {name} looks like a copy of {path}, and runs without that file's fixes; name it with --file"
        )
    texts = {tree.locate(write.name): write.new or b"" for write in plan.writes}
    texts.update((tree.root / name, b"") for name in left_out)
    return _become(command, _environment(target, tree, texts))


def _command(options: Options, tree: Tree) -> tuple[list[str], str | None]:
    """The command to start, and the first script that it names, by its path in the tree if it lies there."""
    words, script = list(options.program), None
    at = next((index for index, word in enumerate(words) if word.endswith(".py") and word[0] != "-"), None)
    if at is not None:
        if not os.path.exists(words[at]) and (tree.root / words[at]).is_file():
            words[at] = str(tree.root / words[at])
        path = Path(os.path.realpath(words[at]))
        script = path.relative_to(tree.root).as_posix() if tree.root in path.parents else None
        if script is None and path.is_file():
            output.note(f"note: {words[at]} lies outside {tree.shown}, so only what it uses from there is patched")
    python = options.python or sys.executable
    if at == 0:
        if not os.path.isfile(words[0]):
            raise UserError(f"there is no script {words[0]}, here or in {tree.shown}")
        return [python, *words], script
    if os.path.basename(words[0]).startswith("python") and {"-I", "-E", "-S"}.intersection(words[1:at]):
        raise UserError("with -I, -E or -S, Python would ignore the fixes; leave that flag out")
    # `torchrun` should be that of the chosen interpreter's environment, even if it is not activated.
    beside = os.path.join(os.path.dirname(python), words[0])
    return [
        beside if os.path.dirname(python) and not os.path.dirname(words[0]) and os.path.isfile(beside) else words[0],
        *words[1:],
    ], script


def _narrowed(target: Target, tree: Tree, script: str | None) -> tuple[Target, set[str]]:
    """Where one of many sibling scripts is run, the others are neither planned nor able to stop it."""
    siblings = {path for patch in target.patches.values() if patch.per_script for path in patch.files}
    if tree.only or script not in siblings:
        return target, set()
    left_out, patches = siblings - {script}, dict(target.patches)
    for name, patch in target.patches.items():
        if patch.per_script or left_out.issuperset(patch.files):
            own = {path: part for path, part in patch.files.items() if path == script}
            patches[name] = patch._replace(files=own, per_script=True)
    return target._replace(patches=patches), left_out


def _environment(target: Target, tree: Tree, texts: dict[Path, bytes]) -> dict[str, str]:
    parts = [os.fsencode(tree.root), *(part for path, text in texts.items() for part in (os.fsencode(path), text))]
    packed = binascii.b2a_base64(zlib.compress(b"\0".join(parts), 1), newline=False).decode()
    chunks = [packed[start : start + _CHUNK] for start in range(0, len(packed), _CHUNK)]
    folders = [] if tree.only else [str(tree.root / name) for name in target.import_folders]
    path = [os.path.dirname(sitecustomize.__file__), *folders, *filter(None, [os.environ.get("PYTHONPATH")])]
    return {
        **os.environ,
        "PYTHONPATH": os.pathsep.join(path),
        sitecustomize.VARIABLE: str(len(chunks)),
        **{f"{sitecustomize.VARIABLE}_{index}": chunk for index, chunk in enumerate(chunks)},
    }


def _become(command: list[str], environment: dict[str, str]) -> int:
    """The command takes this process's place, so its signals and its exit status are its own."""
    try:
        if sys.platform == "win32":  # which has no real exec; the console sends Ctrl-C to both
            import subprocess

            signal.signal(signal.SIGINT, lambda *_: None)
            return subprocess.call(command, env=environment)
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and a shell script would inherit that
        os.execvpe(command[0], command, environment)
    except OSError as error:
        raise UserError(f"cannot start {command[0]} ({error.strerror}); check its name, or --python") from None
