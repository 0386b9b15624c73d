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
PROCESSES_PAY_FROM_S = 1.5  # with less work left than this, starting processes does not pay
_TASK_S = 0.05  # items go to a process in tasks of about this much work
_MAX_ITEMS_PER_TASK = 8  # bounds the memory that waiting results take
_MAX_PROCESSES = 8  # the most workers, however many cores there are


@functools.cache
def cores() -> int:
    """Returns how many cores this process may use. A container often sees many more."""
    from joblib import cpu_count

    return cpu_count()


def map_ahead(
    pool: Executor, work: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    """Yields `work(item)` in order from `pool`, at most `ahead` items in front of the caller."""
    pending: deque[Future[R]] = deque()
    for item in items:
        pending.append(pool.submit(work, item))
        if len(pending) > ahead:
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


def _exit_with_parent(parent: int) -> None:
    """Ends this worker when its parent ends, and leaves Ctrl-C to the parent."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()


def _map_list(work: Callable[[T], R], items: list[T]) -> list[R]:
    return list(map(work, items))


def map_in_processes(work: Callable[[T], R], items: list[T], processes: int) -> Generator[R]:
    """Yields `work(item)` in order, from up to `processes` workers once that is worth their start.

    The first items run in this process and are timed, so a small job starts no worker. This is for
    decoding, which threads only slow down: it takes the GIL at every packet.
    """
    done = 0
    spent = 0.0
    processes = min(processes, _MAX_PROCESSES)
    while done < len(items):
        left = spent / max(done, 1) * (len(items) - done)
        # A first item alone is a poor guide, so the estimate is at most ten times the work seen.
        if processes > 1 and min(left, 10 * spent) > PROCESSES_PAY_FROM_S:
            break
        started = time.thread_time()
        result = work(items[done])
        spent += time.thread_time() - started
        done += 1
        yield result
    if done == len(items):
        return
    # multiprocessing would run the user's script again.
    from joblib.externals.loky import ProcessPoolExecutor

    size = min(math.ceil(_TASK_S * done / spent), _MAX_ITEMS_PER_TASK)
    tasks = (items[at : at + size] for at in range(done, len(items), size))
    pool = ProcessPoolExecutor(processes, initializer=_exit_with_parent, initargs=(os.getpid(),))
    try:
        yield from itertools.chain.from_iterable(
            map_ahead(pool, functools.partial(_map_list, work), tasks, 2 * processes)
        )
    finally:
        pool.shutdown(kill_workers=True)
