"""Tables, as Markdown that also reads well in a terminal, and their places in the manual."""

import re
from dataclasses import dataclass, field
from pathlib import Path

MISSING = "–"


@dataclass(frozen=True)
class Bars:
    """One row of the chart, in messages per CPU-second."""

    workload: str
    way: str
    gateway: float
    peer: float
    peer_name: str


@dataclass
class Table:
    name: str  # its place in the manual
    headings: list[str]
    rows: list[list[str]] = field(default_factory=list)
    bars: list[Bars] = field(default_factory=list)

    def add(self, *cells: object) -> None:
        """Cells that are None or left out show as missing."""
        shown = [MISSING if cell is None else figure(cell) if isinstance(cell, float) else str(cell) for cell in cells]
        self.rows.append(shown + [MISSING] * (len(self.headings) - len(shown)))

    def __str__(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.headings, *self.rows, strict=True)]
        lines = [self.headings, ["-" * width for width in widths], *self.rows]
        return "\n".join("| " + " | ".join(map(str.ljust, line, widths)) + " |" for line in lines)


def figure(value: float) -> str:
    """To three significant digits, which is more than a run repeats to."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.{0 if abs(rounded) >= 100 else 1 if abs(rounded) >= 10 else 2}f}"


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def write_into(page: Path, name: str, text: str) -> None:
    """Replaces what stands between <!-- NAME --> and <!-- end -->."""
    place = re.compile(rf"(<!-- {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    content, count = place.subn(lambda match: f"{match[1]}\n{text}\n\n{match[2]}", page.read_text())
    if count != 1:
        raise LookupError(f"{page} has no place for {name}")
    page.write_text(content)
