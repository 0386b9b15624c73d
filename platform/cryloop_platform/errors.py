"""The error that a user can mend."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager


class UserError(ValueError):
    """A mistake in what the user gave. The message names the cause and the fix."""


def unknown(kind: str, name: str, known: Iterable[str]) -> UserError:
    """The error for a name outside a fixed set, with the nearest right one."""
    choices = list(known)
    nearest = difflib.get_close_matches(name, choices, n=1)
    hint = (
        f"Did you mean {nearest[0]!r}?"
        if nearest
        else f"Choose from: {', '.join(choices) or 'none so far'}."
    )
    return UserError(f"Unknown {kind} {name!r}. {hint}")


@contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Around the imports of a part that few users need."""
    try:
        yield
    except ImportError as error:
        raise UserError(
            f"This needs {error.name}. In cryloop's folder, run: pip install '.[{extra}]'"
        ) from error
