"""Who is told the figures of each epoch, however deep in a command the training happens."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

Listener = Callable[[dict[str, float]], None]


@dataclass(frozen=True)
class Curves:
    """Where epochs are reported. It is pickled for the processes of a distributed training."""

    listener: Listener | None = None
    generation: int = 0  # 0 learns from labels alone


_current = ContextVar("curves", default=Curves())  # noqa: B039 (it is frozen)


def current() -> Curves:
    """Returns what `recording` has set for this thread."""
    return _current.get()


@contextmanager
def recording(curves: Curves) -> Iterator[None]:
    """Reports every epoch that is trained inside the block to `curves`."""
    token = _current.set(curves)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def in_generation(generation: int) -> Iterator[None]:
    """Marks the epochs inside the block as those of one generation of self-training."""
    with recording(replace(current(), generation=generation)):
        yield
