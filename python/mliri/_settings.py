"""How a function is called."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias, TypedDict

Sizes: TypeAlias = int | Sequence[int]
Triple: TypeAlias = tuple[int, ...]


class Keywords(TypedDict, total=False):
    """The keywords of a call. Each is the Rust library's method of the same name, and the command's flag."""

    #: With a grid, the function is launched as a kernel.
    grid: Sizes
    block: Sizes
    cluster: Sizes
    shared_bytes: int
    #: Call the function as JAX calls a Mosaic GPU module.
    mosaic: bool
    seed: int
    strict: bool
    #: Look into the poison and undef that the run stores in the arrays behind its pointers.
    check_stores: bool
    max_steps: int
    max_memory: int


@dataclass(frozen=True)
class Settings:
    """`Keywords` with their defaults, as the native module reads them."""

    grid: Triple | None
    block: Triple
    cluster: Triple | None
    shared_bytes: int | None = None
    mosaic: bool = False
    seed: int = 0
    strict: bool = False
    check_stores: bool = True
    max_steps: int | None = None
    max_memory: int | None = None

    @classmethod
    def of(cls, keywords: Keywords) -> "Settings":
        rest = dict(keywords)
        for name in ("grid", "block", "cluster"):
            rest.pop(name, None)
        grid = keywords.get("grid", 1 if "block" in keywords else None)
        return cls(
            grid=None if grid is None else _triple(grid),
            block=_triple(keywords.get("block", 1)),
            cluster=_triple(keywords["cluster"]) if "cluster" in keywords else None,
            **rest,  # type: ignore[arg-type]
        )


def _triple(sizes: Sizes) -> Triple:
    given = tuple(sizes) if isinstance(sizes, Sequence) else (sizes,)
    if not 1 <= len(given) <= 3:
        raise ValueError(f"a launch has one to three dimensions, not {len(given)}")
    return (*given, 1, 1)[:3]
