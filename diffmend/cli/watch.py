"""`diffmend watch` runs a training command unchanged, and reports the silent faults that it shows.

All that it prints goes to stderr, since stdout is the command's own.
"""

from __future__ import annotations

import json
import os
import signal
import tempfile
from argparse import Namespace
from contextlib import suppress
from pathlib import Path

from diffmend.cli import output
from diffmend.cli.scan_report import shown
from diffmend.errors import UserError, counted
from diffmend.overlay import with_site
from diffmend.patchfile import LABELS
from diffmend.system import layout
from diffmend.watch import CheckState, Logs, WatchFinding, check_texts, watch

_NOT_WATCHED = (
    "No process made a backward pass or a step that could be seen, so nothing was checked. The watcher gets in by "
    "PYTHONPATH, which the command must keep, and needs torch 2.0 or later."
)


def run(args: Namespace) -> int:
    if not args.words:
        raise UserError("name what to run: watch -- python train.py ARGS")
    command, environment = with_site(args.words, args.python)
    out = args.out or layout.cache_folder() / "reports" / "watch"
    out.mkdir(parents=True, exist_ok=True)
    report = out / "watch.json"
    with tempfile.TemporaryDirectory(prefix="logs-", dir=out.resolve()) as folder:
        logs = Logs(Path(folder))

        def show(news: WatchFinding | tuple[str, CheckState]) -> None:
            if isinstance(news, WatchFinding):
                _say(_line_of(news))
            else:
                _say(f"{news[0]} is switched off, since {news[1].detail}; the run goes on")
            _write(report, logs, None)

        _write(report, logs, None)  # so that no earlier run's report stands there, whatever ends this one
        status = watch(command, environment, logs, args.steps or 0, show)
    _write(report, logs, status)
    _sum_up(logs, report)
    return _as_own(status)


def _say(line: str) -> None:
    with suppress(OSError):  # a closed pipe must not end the watching, and the run with it
        output.note(f"diffmend: {line}")


def _line_of(finding: WatchFinding) -> str:
    file = shown(Path(finding.file))
    place = f"{finding.file if file.startswith('..') else file}:{finding.line}"
    return f"{place}: {finding.impact}: {finding.message} [{finding.check}]"


def _worst_first(logs: Logs) -> list[WatchFinding]:
    return sorted(logs.findings, key=lambda finding: LABELS.index(finding.impact))


def _write(report: Path, logs: Logs, status: int | None) -> None:
    fields = {
        "findings": [finding._asdict() for finding in _worst_first(logs)],
        "checks": [{"check": name, **logs.state_of(name)._asdict()} for name in check_texts()],
        "steps": max(logs.steps.values(), default=0),
        "status": status,
    }
    try:
        report.write_text(json.dumps(fields, indent=2) + "\n", encoding="utf-8")
    except OSError as error:
        _say(f"cannot write {report} ({error.strerror})")


def _sum_up(logs: Logs, report: Path) -> None:
    findings = _worst_first(logs)
    if not (logs.steps or findings):
        _say(_NOT_WATCHED)
        return
    states = {name: logs.state_of(name) for name in check_texts()}
    made = [f"{name} ({detail})" if detail else name for name, (state, detail) in states.items() if state == "made"]
    steps = counted(max(logs.steps.values(), default=0), "step")
    _say(f"Watched {steps} in {len(logs.steps)} {'process' if len(logs.steps) == 1 else 'processes'}.")
    _say(f"Checks made: {', '.join(made) or 'none'}.")
    for name, (state, detail) in states.items():
        if state != "made":
            _say(f"{state.capitalize()}: {name}: {detail}.")
    for finding in findings:
        _say(_line_of(finding))
    if findings:
        verdict = f"Found {counted(len(findings), 'fault')}; `explain NAME` tells more."
    else:
        verdict = "The checks that were made found no fault." if made else "Nothing was checked."
    _say(f"{verdict} Wrote {report}")


def _as_own(status: int) -> int:
    """Where a signal has ended the command, it ends this process too, so that a shell or a scheduler sees the same."""
    if status < 0:
        with suppress(OSError):  # SIGKILL has no handler
            signal.signal(-status, signal.SIG_DFL)
        os.kill(os.getpid(), -status)
        return 128 - status
    return status
