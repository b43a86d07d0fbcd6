"""The `mliri` command, as the wheel installs it."""

import signal
import sys

from . import _native


def main() -> None:
    # The command catches Ctrl-C itself, and Python's handler would raise once more after its report.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(_native.main(["mliri", *sys.argv[1:]]))
