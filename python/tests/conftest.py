import importlib
import os
import subprocess
import sys
import textwrap

import pytest


def _require(name):
    """The module, or else a skip that says what is missing. In CI nothing may be missing."""
    if os.environ.get("CI") == "true":
        return importlib.import_module(name)
    return pytest.importorskip(name, reason=f"{name} is not installed")


@pytest.fixture
def require():
    return _require


@pytest.fixture
def python(tmp_path):
    """Writes files into an empty folder, and runs Python there."""

    def run(*words, **files):
        for name, text in files.items():
            (tmp_path / f"{name}.py").write_text(textwrap.dedent(text))
        return subprocess.run([sys.executable, *words], cwd=tmp_path, capture_output=True, text=True, check=False)

    return run
