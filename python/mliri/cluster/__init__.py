"""`fuzz` and `validate` on a Dask cluster. It needs the extra `mliri[cluster]`.

Each worker needs this package and the compiler, and must see any file that is named at the same path. A task changes
nothing outside its own temporary folder, so the scheduler can run it again if its worker dies.
"""

from ._fuzzing import fuzz
from ._validating import validate

__all__ = ["fuzz", "validate"]
