"""Autotuning and benchmarks, whose times would be those of mliri and not of any GPU."""

import math
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any

import triton.testing
from triton.runtime.autotuner import Autotuner

from . import options
from .patching import wrap
from .triton_launch import only_compiling


def install() -> None:
    triton.testing.do_bench = time_once
    triton.testing.do_bench_cudagraph = time_once

    @wrap(Autotuner, "_bench")
    def try_configuration(original: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
        if options.current.autotune == "all":
            return original(tuner, *args, **kwargs)
        # Each call of a tuned kernel has its own dictionary of arguments.
        if getattr(tuner, "_mliri_fitted", None) is tuner.nargs:
            return [math.inf] * 3
        with only_compiling():
            times = original(tuner, *args, **kwargs)
        if math.isfinite(times[0]):
            tuner._mliri_fitted = tuner.nargs
        return times

    @wrap(Autotuner, "run")
    def run_tuned(original: Any, tuner: Any, *args: Any, **kwargs: Any) -> Any:
        __tracebackhide__ = True
        try:
            return original(tuner, *args, **kwargs)
        finally:
            tuner._mliri_fitted = None

    @wrap(triton.testing.Mark, "run")
    def skip_benchmark(original: Any, mark: Any, *args: Any, **kwargs: Any) -> None:
        print(f"mliri: skipping the benchmark `{mark.fn.__name__}`, since there is no GPU to time", file=sys.stderr)


def time_once(
    fn: Callable[[], Any],
    *args: Any,
    quantiles: Sequence[float] | None = None,
    return_mode: str = "mean",
    **kwargs: Any,
) -> float | list[float]:
    """Stands in for `do_bench`, and gives the milliseconds of one call."""
    start = time.perf_counter()
    fn()
    milliseconds = 1000 * (time.perf_counter() - start)
    if quantiles is not None and len(quantiles) > 1:
        return [milliseconds] * len(quantiles)
    return [milliseconds] if return_mode == "all" else milliseconds
