#!/usr/bin/env python3
"""Draw docs/speed.svg from the tables of docs/speed.md whose last column is mliri's lead."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH, LABELS, MARGIN, ROW = 760, 300, 50, 22


def tables(page: str) -> Iterator[tuple[str, list[tuple[str, float]]]]:
    """The peer of each, and each row's name and lead."""
    for table in re.findall(r"^\|.*mliri's lead \|\n(?:\|.*\n)+", page, re.MULTILINE):
        lines = table.replace("`", "").splitlines()
        head, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in lines)
        yield head[-2], [(row[0], float(row[-1])) for row in rows]


def shapes(page: str) -> Iterator[str]:
    """One row of the chart each."""
    unit = (WIDTH - LABELS - MARGIN) / max(lead for _, rows in tables(page) for _, lead in rows)
    for peer, rows in tables(page):
        yield ""
        yield f'<text x="{LABELS}" font-weight="bold">times as fast as {html.escape(peer)}</text>'
        for name, lead in rows:
            colour = "#1f4e79" if name == "geometric mean" else "#7fb2dd"
            yield (
                f'<text x="{LABELS - 8}" text-anchor="end">{html.escape(name)}</text>'
                f'<rect x="{LABELS}" y="-13" width="{lead * unit:.0f}" height="17" fill="{colour}"/>'
                f'<text x="{LABELS + lead * unit + 6:.0f}">{lead:g}</text>'
            )


def main() -> None:
    rows = list(shapes((DOCS / "speed.md").read_text()))
    size = f'width="{WIDTH}" height="{ROW * len(rows)}"'
    lines = [f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="13">']
    lines.append(f'<rect {size} fill="white"/>')
    lines += (f'<g transform="translate(0 {ROW * index})">{row}</g>' for index, row in enumerate(rows) if row)
    (DOCS / "speed.svg").write_text("\n".join([*lines, "</svg>\n"]))


if __name__ == "__main__":
    main()
