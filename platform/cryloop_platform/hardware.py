"""What this machine can do, and how to use all of it."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import torch

T = TypeVar("T")
R = TypeVar("R")


# cuDNN plans its attention anew for every length of clip, which costs more than it saves.
torch.backends.cuda.enable_cudnn_sdp(False)


def device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def resolve_precision(wanted: str) -> str:
    """bfloat16 is emulated, and slow, where the processor lacks it."""
    if wanted != "auto":
        return wanted
    if torch.cuda.is_available():
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported() or torch.cpu._is_amx_tile_supported()
    return "bfloat16" if native else "float32"


def map_on_cores(work: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """An ordered map that reads only a little ahead, with one item to a core.

    Splitting each small matrix product over the cores is slower, and collapses when another program takes one.
    """
    cores = torch.get_num_threads()
    workers, gpu = (2, device()) if torch.cuda.is_available() else (cores, None)

    def start() -> None:
        torch.set_num_threads(1)
        if gpu:
            torch.cuda.set_device(gpu)

    pending: deque[Future[R]] = deque()
    try:
        with ThreadPoolExecutor(workers, initializer=start) as pool:
            for item in items:
                pending.append(pool.submit(work, item))
                if len(pending) > 3 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
    finally:
        torch.set_num_threads(cores)
