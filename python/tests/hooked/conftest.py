"""These tests are Triton and Pallas code as users write it, and run under `pytest --mliri`."""

import contextlib
import inspect

import pytest

import mliri


def pytest_ignore_collect(config):
    # `test_hooks.py` runs them in a process of their own, since the flag changes torch for the whole process.
    return not config.getoption("mliri") or None


@pytest.fixture(params=["tt", "ttg", "llvm"])
def stage(request, options):
    options(stage=request.param)
    return request.param


@pytest.fixture
def options():
    yield mliri.install
    mliri.install()


@pytest.fixture
def reported():
    """Expects a fault of this kind, at the line of `kernel` that ends in `# here`."""

    @contextlib.contextmanager
    def expect(kernel, kind, error=mliri.UndefinedBehaviour):
        function = getattr(kernel, "fn", kernel)
        lines, first = inspect.getsourcelines(function)
        [number] = [number for number, line in enumerate(lines, first) if line.endswith("# here\n")]
        with pytest.raises(error) as caught:
            yield
        assert f"{inspect.getsourcefile(function)}:{number}:" in str(caught.value)
        if kind is not None:
            assert caught.value.kind == kind

    return expect
