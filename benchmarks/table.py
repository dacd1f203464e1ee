"""Results as Markdown."""

import os
import platform
import sys
from fractions import Fraction

import psutil

COLUMNS = ("Work", "Specbridge", "Compared with", "Ratio", "Target", "Result")


class Table:
    """A row without a target is there to explain the others."""

    def __init__(self) -> None:
        self._rows: list[tuple[str, ...]] = []

    def compare(
        self, work: str, ours: float, theirs: float, unit: str, whose: str, most: str = "", or_within: float = 0
    ) -> None:
        """`most` is the highest ratio that meets the target, such as `1/5`."""
        target = f"≤ {most}" + (f", or {or_within:g} {unit}" if or_within else "") if most else ""
        result = _verdict(ours <= max(theirs * Fraction(most), or_within)) if most else ""
        compared = f"{_amount(theirs, unit)} ({whose})"
        self._rows.append((work, _amount(ours, unit), compared, f"{ours / theirs:.2f}", target, result))

    def figure(self, work: str, ours: float, unit: str, most: float | None = None) -> None:
        judged = ("", "") if most is None else (f"≤ {_amount(most, unit)}", _verdict(ours <= most))
        self._rows.append((work, _amount(ours, unit), "", "", *judged))

    def count(self, work: str, ours: int, expected: int, whose: str) -> None:
        self._rows.append((work, f"{ours:,}", f"{expected:,} ({whose})", "", "all", _verdict(ours == expected)))

    def __str__(self) -> str:
        return "\n".join(f"| {' | '.join(row)} |" for row in (COLUMNS, ("---",) * len(COLUMNS), *self._rows))


def hardware() -> str:
    memory = psutil.virtual_memory().total / 2**30
    system = f"{platform.system()} {platform.machine()}"
    return f"{os.cpu_count()} cores, {memory:.0f} GB, {system}, Python {platform.python_version()}"


def progress(step: str) -> None:
    print(f"… {step}", file=sys.stderr, flush=True)


def _amount(value: float, unit: str) -> str:
    return (f"{value:,.0f} {unit}" if value >= 100 else f"{value:.3g} {unit}").strip()


def _verdict(is_met: bool) -> str:
    return "met" if is_met else "**missed**"
