"""Ends Triton's pipeline before it emits PTX, and keeps the text of each stage in place of a binary.

NVIDIA's own passes run unchanged, so the kernel is the one that a GPU would get, with the same use of shared memory.
"""

import contextlib
import hashlib
import json
import os
import tempfile
import threading
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import triton
from triton._C.libtriton import ir
from triton.backends.nvidia import compiler as nvidia
from triton.compiler.compiler import AsmDict, CompiledKernel
from triton.runtime.jit import JITCallable

from . import launching, options
from .patching import wrap

Stage: TypeAlias = Callable[[Any, dict[str, Any]], Any]

# It changes whenever the contents of our binaries do, since Triton keeps them in its cache.
_CACHE_KEY = "mliri-2"


class _Purpose(threading.local):
    #: Whether the compilation under way is for a script that wants to look at the PTX, and so is left alone.
    is_real = False


_purpose = _Purpose()


def install() -> None:
    @wrap(nvidia.CUDABackend, "hash")
    def cache_key(original: Any, backend: Any) -> str:
        if _purpose.is_real:
            return str(original(backend))
        return f"{_CACHE_KEY}-{backend.target.arch}-{options.current.check_compiler}-{_needs_llvm_ir()}"

    _key_by_file()

    @wrap(nvidia.CUDABackend, "add_stages")
    def add_stages(original: Any, backend: Any, stages: dict[str, Stage], *args: Any) -> None:
        original(backend, stages, *args)
        if not _purpose.is_real:
            _shorten(stages)

    def if_needed(original: Any, *args: Any, **kwargs: Any) -> None:
        if _needs_llvm_ir():
            original(*args, **kwargs)

    # These take most of a compilation's time, and change only the LLVM IR.
    wrap(nvidia.llvm, "optimize_module")(if_needed)
    wrap(nvidia.llvm, "link_extern_libs")(if_needed)

    @wrap(CompiledKernel, "__init__")
    def load(original: Any, kernel: Any, *args: Any) -> None:
        original(kernel, *args)
        if not _purpose.is_real:
            kernel.asm = _Listings(kernel.asm, kernel.src, kernel.metadata)


def _needs_llvm_ir() -> bool:
    return _purpose.is_real or options.current.stage == "llir"


def _key_by_file() -> None:
    """Triton's key for a function has its text and its line, but not its file, which the locations in the IR name.

    A report would so point into whichever copy of a script was compiled first, from whichever folder.
    """
    by_text = vars(JITCallable)["cache_key"].fget

    def by_text_and_file(function: Any) -> str:
        written = function.fn.__code__.co_filename
        return hashlib.sha256(os.fsencode(f"{by_text(function)} {written} {os.path.abspath(written)}")).hexdigest()

    JITCallable.cache_key = property(by_text_and_file)


def _name_release(module: Any) -> None:
    """Triton 3.6 and 3.7 write the same text for some copies by TMA that they lower differently."""
    release = ".".join(triton.__version__.split(".")[:2])
    if release in ("3.6", "3.7"):
        module.set_attr("mliri.triton", ir.builder(module.context).get_string_attr(release))


def _shorten(stages: dict[str, Stage]) -> None:
    texts: dict[str, str] = {}
    lower = stages.pop("llir")
    make_ttgir = stages["ttgir"]
    del stages["ptx"]

    def to_ttgir(module: Any, metadata: dict[str, Any]) -> Any:
        if "ttir" in stages:
            texts["tt"] = str(module)
        _name_release(module)
        return make_ttgir(module, metadata)

    def to_binary(module: Any, metadata: dict[str, Any]) -> bytes:
        metadata["name"] = module.get_entry_func_name()
        texts["ttg"] = str(module)
        # This lowers the module in place, and gives the text of its translation to LLVM IR.
        with _dumping(texts):
            translation = lower(module, metadata)
        texts["llvm"] = str(module)
        if _needs_llvm_ir():
            texts["llir"] = translation
        if "log" in texts:
            # Triton prints the IR before each pass, so the log lacks what the last one made.
            texts["log"] += launching.dump("translation", texts["llvm"])
        return json.dumps(texts).encode()

    def dumped(stage: Stage) -> Stage:
        def run(module: Any, metadata: dict[str, Any]) -> Any:
            with _dumping(texts):
                return stage(module, metadata)

        return run

    stages["ttgir"] = to_ttgir
    stages.update({name: dumped(stage) for name, stage in stages.items()})
    stages["cubin"] = to_binary


@contextlib.contextmanager
def _dumping(texts: dict[str, str]) -> Iterator[None]:
    """Adds the IR before each pass to the text `log`, if the compiler is to be checked."""
    if not options.current.check_compiler:
        yield
        return
    # Triton's passes print from C++, straight to the descriptor of standard error.
    with tempfile.TemporaryFile() as log, contextlib.ExitStack() as undo:
        undo.enter_context(_environment("MLIR_ENABLE_DUMP", "1"))
        standard_error = os.dup(2)
        undo.callback(os.close, standard_error)
        undo.callback(os.dup2, standard_error, 2)
        os.dup2(log.fileno(), 2)
        yield
        log.seek(0)
        texts["log"] = texts.get("log", "") + log.read().decode()


@contextlib.contextmanager
def _environment(name: str, value: str) -> Iterator[None]:
    previous = os.environ.get(name)
    os.environ[name] = value
    try:
        yield
    finally:
        if previous is None:
            del os.environ[name]
        else:
            os.environ[name] = previous


class _Listings(AsmDict):
    """A kernel's `asm`. Asking it for LLVM IR or PTX compiles the kernel once more, to the end."""

    def __init__(self, listings: dict[str, Any], source: Any, metadata: Any) -> None:
        super().__init__(listings)
        del self["cubin"]
        self._source = source
        self._metadata = metadata

    def __missing__(self, stage: str) -> Any:
        source = getattr(self._source, "path", self._source)
        settings = {name: _hashable(value) for name, value in self._metadata._asdict().items()}
        _purpose.is_real = True
        try:
            real = triton.compile(source, target=self._metadata.target, options=settings)
        finally:
            _purpose.is_real = False
        self.update(real.asm)
        return real.asm[stage]


def _hashable(setting: Any) -> Any:
    """The options of a compilation were tuples before they went through JSON."""
    return tuple(map(_hashable, setting)) if isinstance(setting, list) else setting
