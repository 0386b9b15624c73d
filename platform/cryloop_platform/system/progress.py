"""Notices and progress bars.

Notices go to the logger named "cryloop". A program that has set up `logging` gets them through its
own handlers. In any other they appear on standard error, which keeps the output of `--json` clean.
"""

import functools
import logging
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.console import Console

T = TypeVar("T")
_QUIET_FOR_S = 5  # work that ends sooner logs no progress

logger = logging.getLogger("cryloop")


@functools.cache
def _console() -> "Console":
    """Loads Rich only when there is something to show, so that `status` does not wait for it."""
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


class _LastResort(logging.Handler):
    """Prints what no other handler takes, above any progress bar.

    Python's own last resort drops all below a warning, such as the address that annotators need.
    """

    prints_all = False

    def emit(self, record: logging.LogRecord) -> None:
        reaches_root = logger.propagate and logging.getLogger().hasHandlers()
        has_other_handler = reaches_root or len(logger.handlers) > 1
        if self.prints_all or not has_other_handler:
            _console().print(self.format(record))


_handler = _LastResort()
logger.addHandler(_handler)
# This module loads late, so the program may have chosen a level already.
logger.setLevel(logger.level or logging.INFO)


def log_to_console_only() -> None:
    """Shows notices as plain lines, whatever another library does to the root logger."""
    logger.propagate = False
    _handler.prints_all = True


def say(message: str) -> None:
    """Logs what is going on, at the level INFO."""
    logger.info(message, stacklevel=2)


def warn(message: str) -> None:
    """Logs trouble that does not stop the work, at the level WARNING."""
    logger.warning(message, stacklevel=2)


@functools.cache
def say_once(message: str) -> None:
    """Logs a warning only the first time that it comes up."""
    logger.warning(message, stacklevel=2)


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yields `items` and shows how far the work is.

    A terminal gets a bar. Elsewhere, each tenth of work that takes a while is logged.

    Args:
        items: What is being worked through.
        description: The words before the bar, such as "Embedding".
        total: How many items there are.
    """
    from rich.progress import MofNCompleteColumn, Progress

    console = _console()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    has_bar = console.is_terminal and logger.isEnabledFor(logging.INFO)
    with Progress(*columns, console=console, transient=True, disable=not has_bar) as progress:
        bar = progress.add_task(description, total=total)
        for done, item in enumerate(items, 1):
            yield item
            progress.advance(bar)
            ends_a_tenth = done * 10 // max(total, 1) > (done - 1) * 10 // max(total, 1)
            is_slow = (progress.tasks[0].elapsed or 0) > _QUIET_FOR_S
            if ends_a_tenth and is_slow and not has_bar:
                say(f"{description}: {done:,} of {total:,}")
