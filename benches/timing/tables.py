"""Figures as Markdown."""

import math
from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean

MEAN = "geometric mean"


def table(head: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """The first column names each row, and the others hold numbers."""
    rule = ["---"] + ["--:"] * (len(head) - 1)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (head, rule, *rows))


def figure(number: float) -> str:
    """Two significant digits, or all those before the point. Runs do not repeat more closely than that."""
    rounded = float(f"{number:.2g}")
    decimals = max(0, 1 - math.floor(math.log10(rounded)))
    return f"{number:,.{decimals}f}"


def duration(seconds: float) -> str:
    return f"{figure(seconds)} s" if seconds >= 1 else f"{figure(seconds * 1000)} ms"


def megabytes(count: float) -> str:
    return f"{count:,.0f} MB"


def mean_ratio(costs: Mapping[str, Mapping[str, float]], engine: str, base: str) -> float:
    """How many times as long as `base` an engine takes, on average. `costs` is by workload, and then by engine."""
    return geometric_mean(cost[engine] / cost[base] for cost in costs.values())
