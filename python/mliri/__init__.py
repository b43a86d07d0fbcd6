"""A reference interpreter for MLIR: run a function or a kernel, and learn of any undefined behaviour.

>>> import mliri
>>> module = mliri.Module.parse('''
...     func.func @divide(%a: i32, %b: i32) -> i32 {
...       %q = arith.divsi %a, %b : i32
...       return %q : i32
...     }''')
>>> module.call("divide", 42, 6).results
[7]

`python -m mliri script.py` and `pytest --mliri` run unchanged Triton and Pallas code with no GPU.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from .errors import (
    Error,
    Inconclusive,
    Invalid,
    Limit,
    Mismatch,
    ProgramWarning,
    Trap,
    UndefinedBehaviour,
    Unsupported,
)

if TYPE_CHECKING:
    from ._comparing import bisect, diff
    from ._hooks import install
    from ._module import Event, Execution, Module, Outcome
    from ._native import Pointer, Type, Undefined

__all__ = [
    "Error",
    "Event",
    "Execution",
    "Inconclusive",
    "Invalid",
    "Limit",
    "Mismatch",
    "Module",
    "Outcome",
    "Pointer",
    "ProgramWarning",
    "Trap",
    "Type",
    "Undefined",
    "UndefinedBehaviour",
    "Unsupported",
    "bisect",
    "diff",
    "install",
]

# Every run of pytest imports this package for its plugin, and so does the command. Neither may pay for NumPy.
_HOMES = {
    "Event": "._module",
    "Execution": "._module",
    "Module": "._module",
    "Outcome": "._module",
    "Pointer": "._native",
    "Type": "._native",
    "Undefined": "._native",
    "bisect": "._comparing",
    "diff": "._comparing",
    "install": "._hooks",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'mliri' has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __dir__() -> list[str]:
        return __all__
