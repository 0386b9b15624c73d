"""Checks the arguments of the Python API against their annotations.

The command line has Typer for that. From Python, a wrong type would fail deep inside, or worse:
text in place of a list would be read letter by letter.
"""

import functools
import inspect
import json
import math
import numbers
import os
import reprlib
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, NamedTuple, ParamSpec, Protocol, TypeVar, runtime_checkable

from cryloop_platform.errors import UserError, WrongType, unknown

P = ParamSpec("P")
R = TypeVar("R")


@runtime_checkable
class DataFrame(Protocol):
    """A pandas DataFrame, told by its methods so that nothing has to import pandas."""

    def itertuples(self) -> Any: ...

    def reset_index(self) -> Any: ...


class Within(NamedTuple):
    """In `Annotated`, the range of a number, with both ends."""

    low: float
    high: float = math.inf


def split_at_commas(names: Any) -> Any:
    """Reads "a,b" as the command line does."""
    if not isinstance(names, str):
        return names
    return [name.strip() for name in names.split(",")] if names else []


def assignments(settings: Any) -> Any:
    """Returns a dictionary of settings as key=value texts, and anything else as it is."""
    if not isinstance(settings, Mapping):
        return settings
    return [
        f"{key}={json.dumps(value, default=_plain, ensure_ascii=False)}"
        for key, value in settings.items()
    ]


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays
        return value.tolist()
    raise WrongType(
        f"A setting is text, a number, a list or a dictionary, so it cannot be {_shown(value)}. "
        'Name your own code as "file.py:name".'
    )


Place = str | Path
Manifest = str | Path | DataFrame
Names = Annotated[Sequence[str], split_at_commas]
Places = Annotated[Sequence[Place], split_at_commas]
# As {"selection.batch": 10}, {"selection": {"batch": 10}} or ["selection.batch=10"].
# A checked function's body always gets the last form.
Overrides = Annotated[Iterable[str] | Mapping[str, Any], assignments]
Count = Annotated[int, Within(1)]

_IN_WORDS: dict[Any, str] = {
    str: "text",
    Path: "a path",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    DataFrame: "a pandas DataFrame",
    Mapping: "a dictionary",
    Callable: "a function",
}


class _Mismatch(Exception):
    """A value is not of the kind that is being tried."""


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Makes a function raise `UserError` for an argument that its annotation does not allow.

    Where it takes a list, it gets one for any iterable, and for a single item.
    """
    signature = inspect.signature(function)
    name = function.__qualname__.removesuffix(".__init__")

    @functools.wraps(function)
    def call(*given: P.args, **named: P.kwargs) -> R:
        for keyword in named.keys() - signature.parameters.keys():
            own = [one for one in signature.parameters if one not in ("self", "cls")]
            raise WrongType(str(unknown("argument", keyword, own)) + _on_settings(keyword, own))
        try:
            bound = signature.bind(*given, **named)
        except TypeError as error:
            raise WrongType(f"{name}: {error}.") from None
        for argument, value in bound.arguments.items():
            parameter = signature.parameters[argument]
            kind = parameter.annotation
            if value is None and parameter.default == ():  # None for an empty list
                value = ()
            try:
                bound.arguments[argument] = _converted(value, kind)
            except _Mismatch:
                advice = _on_settings(argument, signature.parameters)
                error_type = UserError if isinstance(value, numbers.Real) else WrongType
                problem = f"{argument} must be {_in_words(kind)}, so it cannot be {_shown(value)}."
                raise error_type(problem + advice) from None
        return function(*bound.args, **bound.kwargs)

    return call


def _on_settings(argument: str, known: Iterable[str]) -> str:
    if argument in ("settings", "set", "config", "preset") and "overrides" in known:
        return ' Settings go in as overrides={"selection.batch": 10}.'
    return ""


def _shown(value: object) -> str:
    is_simple = value is None or isinstance(value, str | numbers.Number | Path | list | tuple)
    return reprlib.repr(value) if is_simple else f"of type {type(value).__name__}"


def _converted(value: Any, kind: Any) -> Any:
    """Returns `value` as a `kind`, or raises `_Mismatch`."""
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        inner, rule = parts
        if not isinstance(rule, Within):
            return _converted(rule(value), inner)
        if not rule.low <= (number := _converted(value, inner)) <= rule.high:
            raise _Mismatch
        return number
    if origin in (typing.Union, types.UnionType):
        for part in parts:
            try:
                return _converted(value, part)
            except _Mismatch:
                continue
        raise _Mismatch
    if origin in (Sequence, Iterable):
        if isinstance(value, Mapping):
            raise _Mismatch
        is_several = isinstance(value, Iterable) and not isinstance(value, str | DataFrame)
        return [_converted(item, parts[0]) for item in (value if is_several else [value])]
    if origin is Mapping:
        if not isinstance(value, Mapping):
            raise _Mismatch
        return {_converted(k, parts[0]): _converted(v, parts[1]) for k, v in value.items()}
    return _converted_single(value, origin or kind)


def _converted_single(value: Any, kind: Any) -> Any:
    if kind is bool and isinstance(value, numbers.Integral | bool) and value in (0, 1):
        return bool(value)
    if kind is bool and getattr(value, "ndim", None) == 0 and value.dtype == bool:
        return bool(value)
    if kind in (int, float):
        number = numbers.Integral if kind is int else numbers.Real
        if isinstance(value, bool) or not isinstance(value, number) or math.isnan(value):
            raise _Mismatch
        return kind(value)
    if kind is Path and isinstance(value, str | os.PathLike):
        return Path(value)
    if kind in (Any, inspect.Parameter.empty) or not isinstance(kind, type):
        return value  # which includes annotations in quotes
    if not isinstance(value, kind):
        raise _Mismatch
    return value


def _in_words(kind: Any) -> str:
    origin, parts = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        inner, rule = parts
        if not isinstance(rule, Within):
            return _in_words(inner)
        upper = f" to {rule.high:,}" if math.isfinite(rule.high) else " up"
        return f"{_in_words(inner)} from {rule.low}{upper}"
    if origin in (typing.Union, types.UnionType):
        kinds = [part for part in parts if part is not type(None)]
        return " or ".join(_in_words(k) for k in kinds if k is not str or Path not in kinds)
    if origin in (Sequence, Iterable):
        return "a list of texts" if parts[0] is str else "a list of paths"
    if origin is Mapping and parts[1] is str:
        return "a dictionary of texts"
    return _IN_WORDS.get(origin or kind) or f"of type {kind.__name__}"
