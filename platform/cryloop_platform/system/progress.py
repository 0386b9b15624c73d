"""Progress and notices, on standard error so that `--json` stays clean."""

import functools
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


say_once = functools.cache(say)


def track(items: Iterable[T], description: str, total: int) -> Iterator[T]:
    """A bar on a terminal; in a log, a line for each tenth of work that takes a while."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as progress:
        bar = progress.add_task(description, total=total)
        for done, item in enumerate(items, 1):
            yield item
            progress.advance(bar)
            is_tenth = done * 10 // max(total, 1) > (done - 1) * 10 // max(total, 1)
            if is_tenth and not console.is_terminal and (progress.tasks[0].elapsed or 0) > 5:
                say(f"{description}: {done:,} of {total:,}")
