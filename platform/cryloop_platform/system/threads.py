"""Keeps small matrix work on one thread.

More threads would gain little, and they stall when the labelling server takes a core.
"""

import functools
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from threadpoolctl import ThreadpoolController

P = ParamSpec("P")
R = TypeVar("R")
_libraries = functools.cache(ThreadpoolController)  # finding them takes longer than a fit


def one_thread(work: Callable[P, R]) -> Callable[P, R]:
    """Decorates `work` so that BLAS and OpenMP use one thread while it runs."""

    @functools.wraps(work)
    def limited(*args: P.args, **kwargs: P.kwargs) -> R:
        with _libraries().limit(limits=1):
            return work(*args, **kwargs)

    return limited
