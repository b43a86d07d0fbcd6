"""`python -m mliri` and `pytest --mliri`, each in a process of its own."""

import re
import subprocess
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
ADD = str(TESTS.parents[1] / "examples/add.py")


@pytest.mark.parametrize(
    ("file", "needs"),
    [("test_torch", "torch"), ("test_triton", "triton"), ("test_planted_bugs", "triton"), ("test_pallas", "jax")],
)
def test_unchanged_tests_pass_with_the_flag(python, require, file, needs):
    require(needs)
    ran = python("-m", "pytest", "--mliri", "-p", "no:cacheprovider", str(TESTS / f"hooked/{file}.py"))
    assert ran.returncode == 0, ran.stdout


def test_without_the_flag_nothing_changes(python):
    test = """
        import sys

        def test_nothing_is_loaded_or_watched():
            assert "mliri._pytest_plugin" in sys.modules
            assert not {"mliri._native", "numpy", "torch"} & set(sys.modules)
            assert not [finder for finder in sys.meta_path if "mliri" in type(finder).__module__]
        """
    ran = python("-m", "pytest", "test_inert.py", test_inert=test)
    assert ran.returncode == 0, ran.stdout


def test_a_script_gets_its_words_its_folder_and_its_status(python):
    script = "import sys, helper\nprint(__name__, sys.argv, helper.X)\nsys.exit(9)"
    ran = python("-m", "mliri", "--seed", "1", "main.py", "--seed", "2", main=script, helper="X = 5")
    assert (ran.stdout, ran.returncode) == ("__main__ ['main.py', '--seed', '2'] 5\n", 9)


def test_a_release_whose_hooks_have_moved_is_named(python):
    ran = python("-m", "mliri", "main.py", main="import triton", triton="__version__ = '9.1'")
    assert "mliri works with Triton 3.6 to 3.9, but triton 9.1 lacks" in ran.stderr


def test_a_saved_launch_fails_again_in_the_debugger(python, require, tmp_path):
    require("triton")
    ran = python("-m", "mliri", "--save", "saved", ADD)
    assert "add.py:13" in ran.stderr and "`%y`" in ran.stderr
    [command] = re.findall("to step through it: (.*)", ran.stderr)
    session = subprocess.run(command, shell=True, cwd=tmp_path, input=b"continue\n", capture_output=True, check=False)
    assert b"add.py:13" in session.stdout + session.stderr and b"`%y`" in session.stdout + session.stderr


def test_a_cached_kernel_quotes_its_own_file(python, require, tmp_path, monkeypatch):
    require("triton")
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path / "cache"))
    script = """
        import torch, triton, triton.language as tl

        @triton.jit
        def clear(x):
            tl.store(x + 1, 0.0)

        clear[(1,)](torch.ones(1, device="cuda"))
        """
    for name in ["first", "second"]:
        ran = python("-m", "mliri", f"{name}.py", **{name: script})
        assert f"{name}.py:" in ran.stderr
        assert re.search(r"\| +tl.store\(x \+ 1, 0.0\)", ran.stderr), ran.stderr
        (tmp_path / f"{name}.py").unlink()
