"""Turns a failed run into a cell. It tells the script's own crash from a run that could not be measured."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from typing import Any, Mapping

from diffmend_plugins.audit.cells import CRASH, NOT_MEASURED, unjudged
from diffmend_plugins.harness.forkserver import Failure

_PROBE = tuple(f"{Path(__file__).parent.with_name(name)}{os.sep}" for name in ("audit", "tracer"))
_PROBE += (str(Path(__file__).parent.with_name("harness") / "cpu.py"),)
_GENERATING = str(Path(__file__).parent.with_name("harness") / "generating.py")
# These errors do not depend on the model's size.
_AT_ANY_SIZE = re.compile("should be the same|same dtype|unsupported ScalarType|`prompt`")


def last_line(failure: Failure) -> str:
    """Return the error as the last line of its traceback would have it."""
    message = next(iter(failure.message.strip().splitlines()), "")
    message = re.sub(r"\x1b\[\d+m", "", message)  # torch writes some errors in bold
    if failure.kind == "Unmeasurable":
        return message
    text = f"{failure.kind}: {message}".rstrip(": ")
    if failure.kind == "ModuleNotFoundError":
        text += f"; install it for {sys.executable}"
    return text


def older_release(script: Path, versions: Mapping[str, str]) -> str:
    """Return what to install, if the script was written for an older diffusers than it ran with."""
    asked = re.search(r"check_min_version\(.0\.(\d+)", script.read_text("utf-8", "replace"))
    at_hand = re.match(r"0\.(\d+)", versions.get("diffusers", ""))
    if not (asked and at_hand and int(asked[1]) < int(at_hand[1])):
        return ""
    return f"it was written for diffusers 0.{asked[1]} and ran with {versions['diffusers']}; install 'diffusers==0.{asked[1]}.*'"


def reason_for(failure: Failure, script: Path, versions: Mapping[str, str]) -> str:
    is_dropped = failure.kind in ("ImportError", "ModuleNotFoundError") and "'diffusers" in failure.message
    advice = older_release(script, versions) if is_dropped else ""
    return f"{advice} ({failure.message.strip().splitlines()[0].split(' (/')[0]})" if advice else last_line(failure)


def failed(failure: Failure, script: Path, versions: Mapping[str, str], is_own_run: bool) -> dict[str, Any]:
    """What is not the script's fault is no crash: a missing library, a refused flag, an error in the probe."""
    in_probe = bool(failure.frames) and failure.frames[-1][0].startswith(_PROBE)
    is_refusal = failure.kind == "SystemExit" and ": error: " in failure.message
    reason = ""
    if in_probe or is_refusal or failure.kind in ("Timeout", "Unmeasurable", "ImportError", "ModuleNotFoundError"):
        reason = reason_for(failure, script, versions)
    elif any(file == _GENERATING for file, _, _ in failure.frames) and not _AT_ANY_SIZE.search(failure.message):
        reason = f"the tiny model could not generate, so try it without validation ({last_line(failure)})"
    elif is_own_run and failure.kind == "FileNotFoundError":
        reason = f"the audit has no stand-in for a path among your flags ({last_line(failure)})"
    if reason:
        return unjudged(NOT_MEASURED, f"not measured: {reason}")
    lines = [line for file, _, line in failure.frames if file == str(script)]
    place = f" at line {lines[-1]}" if lines else ""
    cell = unjudged(CRASH, f"crash{place}: {last_line(failure)}")
    advice = older_release(script, versions)
    return {**cell, "older": advice} if advice else cell
