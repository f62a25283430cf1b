"""Bar charts as SVG, whose bytes depend on nothing but their numbers."""

from collections.abc import Mapping, Sequence
from html import escape

_COLOURS = ("#1f7fc9", "#f2994a")
_ROW_PX, _TOP_PX, _BARS_PX, _LETTER_PX, _MAX_LETTERS = 22, 62, 420, 7.5, 40


def bar_chart(title: str, rows: Sequence[str], series: Mapping[str, Sequence[int]]) -> str:
    """A bar for each row, with a part for each series."""
    rows = [_printable(row) for row in rows]
    left = round(24 + _LETTER_PX * max(map(len, rows), default=0))
    width, height = left + _BARS_PX + 150, _TOP_PX + _ROW_PX * len(rows) + 12
    counts = list(zip(*series.values(), strict=True))
    scale = _BARS_PX / max(max(map(sum, counts), default=0), 1)
    parts = [f'<rect width="{width}" height="{height}" fill="white"/>', _text(12, 24, title, ' font-weight="bold"')]
    for place, (name, colour) in enumerate(zip(series, _COLOURS, strict=True)):
        parts += _bar(left + 80 * place, 36, 14, colour), _text(left + 80 * place + 20, 48, name)
    for place, (row, values) in enumerate(zip(rows, counts, strict=True)):
        x, y = float(left), _TOP_PX + _ROW_PX * place
        parts.append(_text(left - 8, y + 12, row, ' text-anchor="end"'))
        for value, colour in zip(values, _COLOURS, strict=True):
            parts.append(_bar(x, y, value * scale, colour))
            x += value * scale
        parts.append(_text(x + 6, y + 12, " + ".join(f"{value:,}" for value in values), ' fill="#566474"'))
    font = 'font-family="sans-serif" font-size="13"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" {font}>'
    return "\n".join([head, *parts, "</svg>\n"])


def _printable(text: str) -> str:
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return text if len(text) <= _MAX_LETTERS else text[: _MAX_LETTERS - 1] + "…"


def _bar(x: float, y: float, width: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y}" width="{width:.1f}" height="15" fill="{colour}"/>'


def _text(x: float, y: float, text: str, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y}"{style}>{escape(text)}</text>'
