"""The chart: messages per CPU-second of the gateway and of the best peer, in a panel for each way through."""

from collections.abc import Iterator, Sequence
from html import escape

from .report import Bars, figure

OURS, THEIRS, INK, FAINT = "#1f6feb", "#d08700", "#1f2328", "#59636e"
COLUMNS, PANEL, LABEL, PLOT, ROW, BAR, HEAD, MARGIN = 2, 480, 120, 230, 30, 11, 72, 16


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {style}>{escape(text)}</text>'


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{max(width, 1):.1f}" height="{BAR}" fill="{colour}"/>'


def _panel(x: int, y: int, rows: Sequence[Bars], scale: float) -> Iterator[str]:
    yield _text(x, y + 14, rows[0].way, 'font-size="13" font-weight="bold"')
    for number, row in enumerate(rows, 1):
        top, left = y + number * ROW - 4, x + LABEL
        yield _text(left - 8, top + BAR + 4, row.workload, 'text-anchor="end"')
        yield _bar(left, top, row.gateway * scale, OURS)
        ours = f"{figure(row.gateway)} ({row.gateway / row.peer:.1f}×)"
        yield _text(left + row.gateway * scale + 5, top + BAR - 1, ours, 'font-size="11"')
        yield _bar(left, top + BAR + 1, row.peer * scale, THEIRS)
        theirs = f"{figure(row.peer)} {row.peer_name}"
        yield _text(left + row.peer * scale + 5, top + 2 * BAR, theirs, f'font-size="11" fill="{FAINT}"')


def draw(rows: Sequence[Bars]) -> str:
    panels = [[row for row in rows if row.way == way] for way in dict.fromkeys(row.way for row in rows)]
    scale = PLOT / max(max(row.gateway, row.peer) for row in rows)
    panel_height = (max(map(len, panels)) + 1) * ROW + MARGIN
    width, height = COLUMNS * PANEL + MARGIN, HEAD + -(-len(panels) // COLUMNS) * panel_height
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" height="{height}"'
        f' font-family="sans-serif" font-size="12" fill="{INK}">',
        '<rect width="100%" height="100%" fill="white"/>',
        _text(MARGIN, 28, "Messages translated per CPU-second (more is better)", 'font-size="17" font-weight="bold"'),
        _bar(MARGIN, 43, 22, OURS),
        _text(MARGIN + 28, 53, "jmsgate"),
        _bar(MARGIN + 100, 43, 22, THEIRS),
        _text(MARGIN + 128, 53, "the best of ActiveMQ, Artemis and a JMS bridge"),
    ]
    for number, panel in enumerate(panels):
        parts += _panel(MARGIN + number % COLUMNS * PANEL, HEAD + number // COLUMNS * panel_height, panel, scale)
    return "\n".join([*parts, "</svg>\n"])
