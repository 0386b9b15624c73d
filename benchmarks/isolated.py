"""Runs one measurement in a process of its own, so that peak memory is its alone."""

import multiprocessing
import re
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any


def peak_gib(process: int | str = "self") -> float:
    """Returns a process's peak resident memory in GiB. It needs Linux."""
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 2**20


def _with_peak(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    return work(*arguments), peak_gib()


def isolated(work: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    """Returns `work(*arguments)` from a new process, and that process's peak memory in GiB."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, work, *arguments).result()


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """Returns the seconds that `work()` took, and its result."""
    started = time.perf_counter()
    result = work()
    return time.perf_counter() - started, result
