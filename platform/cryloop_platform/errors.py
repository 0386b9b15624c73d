"""The error that a user can mend."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """A mistake in what the user gave. The message names the cause and the fix."""


class WrongType(UserError, TypeError):
    """An argument of the wrong kind, given from Python."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """Returns the error for a name outside a fixed set, with the nearest right one.

    Args:
        kind: What the name stands for, such as "preset".
        name: What the user typed.
        known: The names that would have been right.
    """
    choices = list(known)
    if nearest := difflib.get_close_matches(name, choices, n=1):
        hint = f"Did you mean {nearest[0]!r}?"
    else:
        hint = f"Choose from: {', '.join(choices) or 'none so far'}."
    return UserError(f"Unknown {kind} {name!r}. {hint}")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Turns a failed import inside the block into advice to install the optional `extra`."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"This needs {error.name}. In cryloop's folder, run: pip install '.[{extra}]'"
        ) from error
