"""The chart of the page on speed, drawn from its tables whose last column is mliri's lead."""

import html
import math
import re
from collections.abc import Iterator

from .tables import MEAN

WIDTH = 760
LABELS = 300
MARGIN = 50
ROW = 22


def tables(page: str) -> Iterator[tuple[str, list[tuple[str, str]]]]:
    """The peer of each, and each row's name and lead."""
    for table in re.findall(r"^\|.*mliri's lead \|\n(?:\|.*\n)+", page, re.MULTILINE):
        lines = table.replace("`", "").splitlines()
        head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        yield head[-2], [(row[0], row[-1]) for row in rows]


def decades(lead: str) -> float:
    """The scale is logarithmic, since leads run from 2 to hundreds. One below 1 gets no bar."""
    return max(0, math.log10(float(lead.replace(",", ""))))


def shapes(page: str) -> Iterator[str]:
    """One row of the chart each."""
    longest = max((decades(lead) for _, rows in tables(page) for _, lead in rows), default=1)
    unit = (WIDTH - LABELS - MARGIN) / longest
    for peer, rows in tables(page):
        yield ""
        yield f'<text x="{LABELS}" font-weight="bold">times as fast as {html.escape(peer)}</text>'
        for name, lead in rows:
            colour = "#1f4e79" if name == MEAN else "#7fb2dd"
            length = decades(lead) * unit
            yield (
                f'<text x="{LABELS - 8}" text-anchor="end">{html.escape(name)}</text>'
                f'<rect x="{LABELS}" y="-13" width="{length:.0f}" height="17" fill="{colour}"/>'
                f'<text x="{LABELS + length + 6:.0f}">{lead}</text>'
            )


def chart(page: str) -> str:
    rows = list(shapes(page))
    size = f'width="{WIDTH}" height="{ROW * len(rows)}"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">']
    lines.append(f'<rect {size} fill="white"/>')
    lines += (f'<g transform="translate(0 {ROW * index})">{row}</g>' for index, row in enumerate(rows) if row)
    return "\n".join([*lines, "</svg>\n"])
