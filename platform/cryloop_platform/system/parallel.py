"""Ordered maps that read only a little ahead, so that memory stays bounded."""

import functools
import itertools
import math
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")
PROCESSES_PAY_FROM_S = 1.5  # of work left
_TASK_S, _MOST_IN_A_TASK = 0.05, 8
_MOST_PROCESSES = 8


@functools.cache
def cores() -> int:
    """Those that this process may use: a container or a cluster job often sees many more."""
    from joblib import cpu_count

    return cpu_count()


def map_ahead(
    pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _follow(parent: int) -> None:
    """Ctrl-C is the parent's to handle, and however the parent ends, so does this process."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _each(work: Callable[[T], R], items: list[T]) -> list[R]:
    return list(map(work, items))


def map_in_processes(work: Callable[[T], R], items: list[T], processes: int) -> Generator[R]:
    """For decoding, which threads only slow down: it takes the GIL at every packet. Small jobs stay in this process."""
    done = 0
    spent = 0.0
    processes = min(processes, _MOST_PROCESSES)
    while done < len(items):
        left = spent / max(done, 1) * (len(items) - done)
        if (
            processes > 1 and min(left, 10 * spent) > PROCESSES_PAY_FROM_S
        ):  # a first item alone is a poor guide
            break
        started = time.thread_time()
        result = work(items[done])
        done, spent = done + 1, spent + time.thread_time() - started
        yield result
    if done == len(items):
        return
    from joblib.externals.loky import (
        ProcessPoolExecutor,  # multiprocessing would run the user's script again
    )

    size = min(math.ceil(_TASK_S * done / spent), _MOST_IN_A_TASK)
    tasks = (items[at : at + size] for at in range(done, len(items), size))
    pool = ProcessPoolExecutor(processes, initializer=_follow, initargs=(os.getpid(),))
    try:
        yield from itertools.chain.from_iterable(
            map_ahead(pool, functools.partial(_each, work), tasks, 2 * processes)
        )
    finally:
        pool.shutdown(kill_workers=True)
