"""Reads the logs of a command's processes as they grow, and joins what its ranks say."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Any, NamedTuple

MADE, NOT_MADE, SWITCHED_OFF = "made", "not made", "switched off"
_NOTHING_SEEN = "the run gave it nothing to judge"


class WatchFinding(NamedTuple):
    check: str
    severity: str
    impact: str
    file: str
    line: int
    message: str


class CheckState(NamedTuple):
    state: str
    detail: str


class Logs:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps: dict[str, int] = {}  # of each process that trains
        self.waiting: dict[str, int] = {}  # the processes that have made --steps, each with the number of its ranks
        self._findings: dict[object, WatchFinding] = {}
        self._states: dict[str, dict[tuple[int, str], CheckState]] = {}  # by check, then by rank and process
        self._read_to: dict[Path, int] = {}

    @property
    def findings(self) -> list[WatchFinding]:
        return list(self._findings.values())

    def state_of(self, check: str) -> CheckState:
        """A failure on any rank counts. Otherwise the first rank that has made the check speaks for all."""
        states = [state for _, state in sorted(self._states.get(check, {}).items())]
        states.sort(key=lambda each: (SWITCHED_OFF, MADE, NOT_MADE).index(each.state))
        return states[0] if states else CheckState(NOT_MADE, _NOTHING_SEEN)

    def read(self) -> list[WatchFinding | tuple[str, CheckState]]:
        """Return what is news to the user: each finding, and each check that was switched off."""
        news = []
        for file in sorted(self.folder.glob("*.jsonl")):
            with file.open("rb") as stream:
                stream.seek(self._read_to.get(file, 0))
                whole_lines, end, _ = stream.read().rpartition(b"\n")
            self._read_to[file] = self._read_to.get(file, 0) + len(whole_lines + end)
            for line in whole_lines.splitlines():
                news += self._take_in(file.stem, json.loads(line))
        return news

    def _take_in(self, process: str, event: dict[str, Any]) -> list[WatchFinding | tuple[str, CheckState]]:
        if "steps" in event:
            self.steps[process] = event["steps"]
        elif "enough" in event:
            self.waiting[process] = event["enough"]
        elif "finding" in event:
            finding = WatchFinding(**event["finding"])
            if (
                self._findings.setdefault((finding.check, finding.file, finding.line, event["about"]), finding)
                is finding
            ):
                return [finding]
        else:
            was_off = self.state_of(event["check"]).state == SWITCHED_OFF
            state = CheckState(event["state"], event["detail"])
            self._states.setdefault(event["check"], {})[event["rank"], process] = state
            if state.state == SWITCHED_OFF and not was_off:
                return [(event["check"], state)]
        return []
