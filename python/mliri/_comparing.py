"""`diff` and `bisect`. They run the commands of those names within this process, on files that are held in memory."""

import json
import os
import secrets
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Unpack

from . import _native
from ._arguments import Arguments
from ._module import Module, text_of
from ._settings import Keywords, Settings
from ._spelling import Spelling
from .errors import Mismatch, of_report


def diff(
    before: Any,
    after: Any,
    function: str | None = None,
    arguments: Sequence[Any] | None = None,
    *,
    flags: Sequence[str] = (),
    **keywords: Unpack[Keywords],
) -> dict[str, Any]:
    """Checks that `after` does nothing that `before` may not do, and gives the report.

    Each side is what `Module.parse` takes. Without `arguments`, inputs are generated. `flags` are any further ones of
    `mliri diff`. It raises `Mismatch`, `Inconclusive`, or `UndefinedBehaviour` if `before` is never defined.
    """
    command = Comparison("diff")
    command.words += [command.add_text("before.mlir", before), command.add_text("after.mlir", after)]
    command.add_call(before, function, arguments, keywords)
    return command.run(flags)


def bisect(
    source: Any = None,
    passes: Sequence[str] | None = None,
    function: str | None = None,
    arguments: Sequence[Any] | None = None,
    *,
    dump: str | os.PathLike[str] | None = None,
    flags: Sequence[str] = (),
    **keywords: Unpack[Keywords],
) -> dict[str, Any]:
    """Checks each stage of a pipeline against the one before, as `diff` does. A `Mismatch` has the `pass` in its report.

    The stages are what the compiler makes of `source` with the flags `passes`, or else those of `dump`, which is the
    text or the `Path` of a log. `arguments` need a `source`, whose parameters they are for.
    """
    if (passes is None) == (dump is None) or source is None and (dump is None or arguments is not None):
        raise TypeError("`bisect` takes a source and its passes, or a dump; and with arguments it needs a source")
    command = Comparison("bisect")
    if dump is not None:
        command.words += ["--dump", command.add_text("dump.log", dump)]
    if source is not None:
        command.words += ["--input"] * (dump is not None) + [command.add_text("input.mlir", source)]
    command.add_call(source, function, arguments, keywords)
    return command.run([*flags, "--", *passes] if passes is not None else flags)


class Comparison:
    """A command line that is being put together."""

    def __init__(self, command: str) -> None:
        self.spelling = Spelling(Path(tempfile.gettempdir(), f"mliri-{secrets.token_hex(8)}"))
        self.words = ["mliri", command, "--out-dir", str(self.spelling.folder)]

    def add_text(self, name: str, source: Any) -> str:
        """Gives the path by which the command finds it."""
        if isinstance(source, os.PathLike):
            return str(Path(source).absolute())
        return self.spelling.add_file(name, text_of(source)[0].encode())

    def add_call(self, source: Any, function: str | None, given: Sequence[Any] | None, keywords: Keywords) -> None:
        self.words += self.spelling.flags(Settings.of(keywords))
        if function is not None:
            self.words.append(f"--entry={function}")
        if given is not None:
            module = source if isinstance(source, Module) else Module.parse(source)
            declared = [] if keywords.get("mosaic") else module.parameters(function or module.default_function)
            # A later stage may take more pointers than the first.
            types = [*declared, *[None] * len(given)][: len(given)]
            self.words += self.spelling.arguments(Arguments(given, types), exactly=False)

    def run(self, last_words: Sequence[str] = ()) -> dict[str, Any]:
        fields, text = _native.compare([*self.words, *last_words], self.spelling.files)
        report: dict[str, Any] = json.loads(fields)
        if report["outcome"] == "ok":
            return report
        error = of_report(report, text)
        if isinstance(error, Mismatch):
            # The report has a command that shows the mismatch again, which needs them.
            self.spelling.write_files()
        raise error
