"""Each outcome but `ok` is an exception, which carries the report."""

import json
from collections.abc import Callable
from typing import Any, ClassVar

_FORMAT_VERSION = 1


class Error(Exception):
    """Its text is the report as the command prints it."""

    #: The `outcome` of the report.
    outcome: ClassVar[str] = "interrupted"

    def __init__(self, text: str, report: dict[str, Any] | None = None, stdout: bytes = b"") -> None:
        super().__init__(text)
        #: What `--report` writes.
        self.report: dict[str, Any] = {"version": _FORMAT_VERSION, "outcome": self.outcome, "message": text}
        self.report.update(report or {})
        #: What the program had printed.
        self.stdout = stdout
        self._page: Callable[[], str] | None = None

    @property
    def kind(self) -> str | None:
        """The rule that was broken, such as `out-of-bounds` or `data-race`."""
        return self.report.get("kind")

    @property
    def line(self) -> int | None:
        """The line of the offending op, in the module's text."""
        return self.report.get("line")

    @property
    def source(self) -> str | None:
        """The `file:line:column` that the offending op was compiled from."""
        return self.report.get("source")

    def page(self) -> str | None:
        """The page that steps through the run that failed, if a run did."""
        return self._page() if self._page else None

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker of a parallel test run sends its exceptions to another process, which cannot make the page.
        return type(self), (self.args[0], self.report, self.stdout), {**self.__dict__, "_page": None}


class UndefinedBehaviour(Error):
    """The program broke a rule, which `kind` names."""

    outcome = "ub"


class Trap(Error):
    """The program aborted in a defined way, as on a failed assertion."""

    outcome = "trap"


class Invalid(Error):
    """The text does not parse or verify, or an argument does not fit."""

    outcome = "invalid"


class Unsupported(Error):
    """Valid input reached something that mliri does not implement."""

    outcome = "unsupported"


class Limit(Error):
    """A limit on steps, memory or size was reached."""

    outcome = "limit"


class Mismatch(Error):
    """A transformation has changed what the program means."""

    outcome = "mismatch"


class Inconclusive(Error):
    """A comparison found no mismatch, but could not judge everything."""

    outcome = "inconclusive"


class ProgramWarning(UserWarning):
    """Something that is suspect without being undefined, such as storing an undefined value."""


_BY_OUTCOME = {kind.outcome: kind for kind in Error.__subclasses__()}


def of_report(report: dict[str, Any], text: str, stdout: bytes = b"") -> Error:
    """The exception for a report whose outcome is not `ok`, and which the command prints as `text`."""
    return _BY_OUTCOME.get(report["outcome"], Error)(text, report, stdout)


def _of_run(outcome: str, kind: str | None, text: str, fields: str, stdout: bytes) -> Error:
    """The native module calls this. `fields` are those of the report, in JSON."""
    report = {"outcome": outcome, **json.loads(fields)}
    if kind is not None:
        report["kind"] = kind
    return of_report(report, text, stdout)
