"""Prints the mean of the rows on its command line. diffmend's sample target: it has two faults on purpose."""

from __future__ import annotations

import sys


class Report:
    def __init__(self, rows: list[str]) -> None:
        self.rows = rows

    def filled_rows(self) -> list[str]:
        return [row for row in self.rows if row is not None]

    def mean(self) -> float:
        kept = self.filled_rows()
        total = sum(float(row) for row in kept)
        return total / len(self.rows)


def main() -> None:
    report = Report(sys.argv[1:])
    print(f"mean of {len(report.filled_rows())} rows: {report.mean()}")


if __name__ == "__main__":
    main()
