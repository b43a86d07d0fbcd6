"""`pytest --mliri` runs the tests' Triton and Pallas kernels in mliri. Without that flag it does nothing."""

import pytest

from ._hooks import install_with
from ._hooks.options import Options, flags

_PREFIX = "mliri_"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("mliri", "running Triton and Pallas kernels with no GPU")
    group.addoption("--mliri", action="store_true", help="run kernels in mliri, which reports undefined behaviour")
    for name, keywords in flags():
        group.addoption(f"--mliri-{name}", **keywords)


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    # A `conftest.py` may ask for a GPU as soon as it is imported.
    parsed = vars(early_config.known_args_namespace)
    if parsed["mliri"]:
        own = {name.removeprefix(_PREFIX): value for name, value in parsed.items() if name.startswith(_PREFIX)}
        install_with(Options.of_flags(own))
