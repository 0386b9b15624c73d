"""Where torch runs, and how it gets all of the cores."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

from cryloop_platform.system.parallel import map_ahead

T = TypeVar("T")
R = TypeVar("R")
_GPU_THREADS = 2  # one prepares a batch while the other waits for the GPU


# cuDNN plans its attention anew for every length of clip, which costs more than it saves.
torch.backends.cuda.enable_cudnn_sdp(False)


def device() -> torch.device:
    """Returns the current GPU if there is one, and otherwise the CPU."""
    if torch.cuda.is_available():
        return torch.device("cuda", torch.cuda.current_device())
    return torch.device("cpu")


def map_on_cores(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Yields `work(item)` in order, giving each item one thread and reading only a little ahead.

    Splitting each small matrix product over the cores is slower, and collapses when another program
    takes one of them.
    """
    cores = torch.get_num_threads()
    gpu = device() if torch.cuda.is_available() else None
    workers = _GPU_THREADS if gpu else cores

    def start() -> None:
        torch.set_num_threads(1)
        if gpu:
            torch.cuda.set_device(gpu)

    try:
        with ThreadPoolExecutor(workers, initializer=start) as pool:
            yield from map_ahead(pool, work, items, 3 * workers)
    finally:
        torch.set_num_threads(cores)
