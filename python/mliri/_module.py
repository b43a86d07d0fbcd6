"""A parsed module, and calls of its functions."""

import html
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

from . import _native
from ._arguments import Arguments
from ._native import Type
from ._settings import Keywords, Settings
from ._values import from_native, supply
from .errors import Error, Invalid, ProgramWarning


def text_of(source: Any) -> tuple[str, str]:
    """The text of a module in any of the forms that `Module.parse` takes, and what reports call it."""
    if isinstance(source, Module):
        return source.text, source.file
    if isinstance(source, os.PathLike):
        return Path(source).read_text(encoding="utf-8-sig"), os.fspath(source)
    if isinstance(source, bytes):
        raise TypeError("give the module as text, as a path or as an object of MLIR, and not as bytes")
    if hasattr(source, "operation"):
        # The default printer of MLIR's bindings drops locations.
        return source.operation.get_asm(enable_debug_info=True), "<module>"
    return str(source), "<module>"


class Module:
    """Verified MLIR that is ready to run. Many threads may call into it at once."""

    def __init__(self, native: _native.Module, text: str, file: str) -> None:
        self._native = native
        self.text = text
        self.file = file

    @classmethod
    def parse(
        cls,
        source: Any,
        *,
        file: str | None = None,
        functions: Mapping[str, Callable[..., Any]] | None = None,
        ops: Mapping[str, Callable[..., Any]] | None = None,
        vscale: int = 1,
        mlir_version: int | None = None,
    ) -> "Module":
        """Reads text, a `Path`, or a module object of MLIR's bindings, of JAX or of Triton.

        `functions` supplies what the module declares, and `ops` gives a meaning to ops in generic form. Each callable
        gets the operands, and that of an op also gets the attributes as keywords. Reports call the text `file`.
        """
        text, default_file = text_of(source)
        file = file or default_file
        supplied_functions = {name: supply(body, takes_attributes=False) for name, body in (functions or {}).items()}
        supplied_ops = {name: supply(body, takes_attributes=True) for name, body in (ops or {}).items()}
        return cls(_native.Module(text, file, vscale, mlir_version, supplied_functions, supplied_ops), text, file)

    @property
    def functions(self) -> list[str]:
        """The names of the functions that have a body."""
        return self._native.functions()

    @property
    def default_function(self) -> str:
        """`main`, or else the only candidate."""
        return self._native.default_function()

    def parameters(self, function: str) -> list[Type]:
        return self._native.parameters(function)

    def call(self, function: str | None = None, /, *arguments: Any, **keywords: Unpack[Keywords]) -> "Outcome":
        """Runs a function to its end, or with `grid` launches it as a kernel.

        `None` stands for `default_function`. Arrays that are given for pointers and memrefs are updated in place.
        """
        return self._prepare(function, arguments, keywords).run()

    def start(self, function: str | None = None, /, *arguments: Any, **keywords: Unpack[Keywords]) -> "Execution":
        """As `call`, but stops before the first op."""
        return Execution(self._prepare(function, arguments, keywords))

    def _prepare(self, function: str | None, given: tuple[Any, ...], keywords: Keywords) -> "Call":
        function = function or self.default_function
        settings = Settings.of(keywords)
        types = [None] * len(given) if settings.mosaic else self.parameters(function)
        if len(types) != len(given):
            raise Invalid(f"wrong number of arguments: @{function} takes {len(types)}, but got {len(given)}")
        return Call(self, function, Arguments(given, types), settings)

    def __repr__(self) -> str:
        return f"<mliri.Module {self.file} with {', '.join(self.functions) or 'no functions'}>"


class Call:
    """A call whose arguments are ready."""

    def __init__(self, module: Module, function: str, arguments: Arguments, settings: Settings) -> None:
        self.module = module
        self.function = function
        self.arguments = arguments
        self.settings = settings
        self.native = _native.Call(module._native, function, arguments.values, arguments.buffers(), settings)

    def run(self) -> "Outcome":
        return self.conclude(self.native.run)

    def conclude(self, run: Callable[[], _native.Outcome]) -> "Outcome":
        try:
            outcome = run()
        except Error as error:
            error._page = self.native.page
            raise
        self.arguments.write_back(outcome)
        for warning in outcome.warnings:
            warnings.warn(warning.removeprefix("warning: "), ProgramWarning, stacklevel=4)
        return Outcome(self, outcome)


class Outcome:
    """What a run that ended well has left. A notebook shows it as the page that steps through the run."""

    def __init__(self, call: Call, native: _native.Outcome) -> None:
        self._call = call
        self._native = native
        types = call.module._native.results(call.function)
        #: What the function returned. An array is a masked one if any element is poison or undef.
        self.results: list[Any] = [from_native(result, ty) for result, ty in zip(native.results(), types)]
        self.stdout: bytes = native.stdout
        self.stderr: bytes = native.stderr
        #: Present if the program called `exit`.
        self.exit_status: int | None = native.exit_status
        #: How many ops ran.
        self.steps: int = native.steps

    def buffer(self, argument: int) -> Any:
        """What the array that was this argument holds now. That is the way to read one that cannot be updated."""
        return self._call.arguments.contents(argument, self._native)

    def page(self) -> str:
        """The page that `mliri run --html` writes. Making it repeats the run."""
        return self._call.native.page()

    def _repr_html_(self) -> str:
        # The frame keeps the page's styles and script apart from the notebook's.
        document = html.escape(self.page())
        return f'<iframe sandbox="allow-scripts" style="width: 100%; height: 40em" srcdoc="{document}"></iframe>'

    def __repr__(self) -> str:
        return f"<mliri.Outcome with the results {self.results!r}>"


@dataclass(frozen=True)
class Event:
    """What one step did. Values are listed by their names in the text, and a memref is its pointer."""

    op: str
    line: int
    #: How many ops had run before.
    step: int
    thread: tuple[int, ...]
    #: The thread's block, within a kernel.
    block: tuple[int, ...] | None
    operands: dict[str, Any]
    results: dict[str, Any]


class Execution:
    """A run that is paused between two ops. Iterating over it steps to the end."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._native = _native.Execution(call.native)

    def step(self) -> Event | None:
        """Runs one op, of whichever thread is next. Gives `None` once the program has ended."""
        fields = self._native.step()
        if fields is None:
            return None
        for side in ("operands", "results"):
            fields[side] = {name: from_native(value) for name, value in fields[side]}
        fields["thread"] = tuple(fields["thread"])
        fields["block"] = fields["block"] and tuple(fields["block"])
        return Event(**fields)

    def __iter__(self) -> Iterator[Event]:
        while (event := self.step()) is not None:
            yield event

    @property
    def call_stack(self) -> list[tuple[str, int]]:
        """The name and the line of the next op, and then of the call that is under way in each caller."""
        return self._native.call_stack()

    def value(self, name: str) -> Any:
        """A value that the next op can see, such as `%x`. A memref gives its elements."""
        return from_native(self._native.value(name))

    def finish(self) -> Outcome:
        """Runs the rest, and updates the arrays as `Module.call` does."""
        return self._call.conclude(self._native.finish)
