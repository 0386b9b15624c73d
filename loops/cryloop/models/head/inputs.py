"""Checks on the arrays that people hand to `Learner` and `select`."""

import hashlib
import numbers
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn.utils import check_array, column_or_1d

from cryloop_platform.errors import UserError, WrongType

MINUS_ONE_AND_ONE = (
    "y holds only -1 and 1, and -1 means that a row has no label. If these are two classes, "
    "call them 0 and 1. If not, mark the rows with no label by NaN."
)
_PRINTED_ARRAY = re.compile(
    r"\n(array=)?\[.*\]\.?\n", re.DOTALL
)  # which scikit-learn adds to errors
_NO_LABEL = ("-1", "-1.0")  # how -1 prints
_MISSING = ("None", "nan", "<NA>", "NaT")  # how values print that are no text and stand for nothing


@contextmanager
def checking(name: str) -> Iterator[None]:
    """Turns scikit-learn's complaints about the argument `name` into a `UserError`."""
    try:
        yield
    except TypeError as error:
        raise WrongType(f"{name}: {error}") from error
    except ValueError as error:
        raise UserError(f"{name}: {_PRINTED_ARRAY.sub(' ', str(error))}") from error


def as_matrix(X: Any) -> np.ndarray:
    """Returns `X` as a float32 matrix, with its views if it has any, or raises `UserError`."""
    with checking("X must be a matrix of numbers, with one row a clip"):
        plain = check_array(X, dtype=np.float32, ensure_all_finite=False)
    if not np.isfinite(plain.sum(1)).all():
        raise UserError("X holds NaN or infinity.")
    has_views = isinstance(X, np.ndarray) and bool(getattr(X, "views", ()))
    return X if has_views else plain


def is_missing(values: np.ndarray) -> np.ndarray:
    """Returns which values are empty, None, NaN or pandas' NA."""
    return np.array(
        [not value if isinstance(value, str) else str(value) in _MISSING for value in values], bool
    )


def is_minus_one(y: np.ndarray) -> np.ndarray:
    """Returns which labels are -1, as a number or as text."""
    return y == -1 if y.dtype.kind in "iuf" else np.isin(y.astype(str), _NO_LABEL)


def is_labelled(y: np.ndarray) -> np.ndarray:
    """Returns which rows have a label. -1, NaN, None and the empty name mark those with none."""
    if y.dtype.kind in "iub":
        return y != -1
    return ~is_missing(y) & ~is_minus_one(y)


def may_be_minus_one_and_one(y: np.ndarray) -> bool:
    """Returns whether `y` could as well be two classes, as an SVM's labels are written."""
    return bool(is_minus_one(y).any()) and {str(c) for c in y[is_labelled(y)]} in ({"1"}, {"1.0"})


def as_labels(y: Any, rows: int) -> np.ndarray:
    """Returns `y` as (rows,), after checking that its labels are all names or all whole numbers."""
    if y is None:
        raise UserError("Learner requires y to be passed, but the target y is None.")
    with checking("y"):
        # Among names, NumPy would turn NaN into the name "nan".
        y = np.asarray(y, object if isinstance(y, list | tuple) else None)
    if y.shape == (rows, 1):
        y = column_or_1d(y, warn=True)
    if y.shape != (rows,):
        raise UserError(
            f"X has {rows} rows, so y must be as many labels, not of shape {y.shape}. "
            "A clip has one label."
        )
    if y.dtype.kind not in "iubU":
        _check_classes(y[~is_missing(y)].tolist())
    return y


def _check_classes(labels: list[Any]) -> None:
    if all(isinstance(label, str) or str(label) in _NO_LABEL for label in labels):
        return
    for label in labels:
        if not isinstance(label, numbers.Real | np.bool_):
            raise UserError(
                f"Unknown label type: y holds {label!r}. "
                "A clip has one label, and labels are all names or all whole numbers."
            )
        if not float(label).is_integer():
            raise UserError(
                f"y is continuous, with values such as {label:g}. "
                "Labels are classes: names or whole numbers."
            )


def numbered(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns the sorted classes of `y`, and each row's index in them, or -1 for no label."""
    known = is_labelled(y)
    indices = np.full(len(y), -1)
    classes, indices[known] = np.unique(y[known], return_inverse=True)
    if classes.dtype == object and len(classes) and not isinstance(classes[0], str):
        classes = np.array(classes.tolist())  # scikit-learn's scores refuse numbers as objects
    return classes, indices


def as_groups(groups: Any, rows: int) -> np.ndarray:
    """Returns each row's infant, numbered from 0. With no `groups`, each row has another."""
    if groups is None:
        return np.arange(rows)
    with checking("groups"):
        groups = np.asarray(groups, object if isinstance(groups, list | tuple) else None)
    if groups.shape != (rows,):
        raise UserError(f"X has {rows} rows, and groups has the shape {groups.shape}.")
    if groups.dtype.kind not in "iu" and (missing := is_missing(groups)).any():
        raise UserError(f"groups names no infant for row {missing.argmax()}.")
    with checking("groups must be all names or all numbers"):
        return np.unique(groups, return_inverse=True)[1]


def as_weights(sample_weight: Any, is_known: np.ndarray) -> np.ndarray:
    """Returns how much each row's label counts, (rows,). `is_known` says which rows have one."""
    if sample_weight is None:
        return np.ones(len(is_known))
    with checking("sample_weight"):
        weights = np.asarray(sample_weight, float)
    if weights.shape != is_known.shape:
        raise UserError(
            f"X has {len(is_known)} rows, and sample_weight has the shape {weights.shape}."
        )
    weights = np.where(is_known, weights, 1)
    if not np.isfinite(weights).all() or (weights < 0).any():
        raise UserError("sample_weight must be finite, and not negative.")
    if not weights[is_known].any():
        raise UserError("The weight of every label is zero.")
    return weights


def distinct_rows(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns one row for each distinct vector and label, and each row's place among those.

    Their order does not depend on that of `X`.
    """
    digests = [hashlib.blake2b(row.tobytes(), digest_size=16).digest() for row in np.asarray(X)]
    # The first column leads, so that rounding in X seldom changes the order.
    keys = np.rec.fromarrays([np.asarray(X)[:, 0], digests, y])
    _, first, places = np.unique(keys, return_index=True, return_inverse=True)
    return first, places
