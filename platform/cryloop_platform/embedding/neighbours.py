"""Nearest neighbours.

The only module that calls FAISS, whose OpenMP runtime may clash with torch's.
"""

import faiss
import numpy as np

from cryloop_platform.system.threads import one_thread


@one_thread  # which also keeps FAISS's runtime from starting a pool of threads beside torch's
def nearest(queries: np.ndarray, base: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Finds the `k` rows of `base` with the largest inner product with each query.

    The search is exact, so callers bound the size of `base`.

    Args:
        queries: (queries, width).
        base: (rows, width).
        k: How many to find. With fewer rows than that, all are returned.

    Returns:
        The inner products and the row numbers, best first, both (queries, k).
    """
    queries, base = (np.ascontiguousarray(rows, np.float32) for rows in (queries, base))
    return faiss.knn(queries, base, min(k, len(base)), faiss.METRIC_INNER_PRODUCT)


def nearest_in_other_groups(
    vectors: np.ndarray, groups: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """Finds each vector's `k` nearest neighbours in other groups, such as other infants.

    Where the other groups are too small, rows of the vector's own group fill the rest.

    Args:
        vectors: (rows, width).
        groups: (rows,), numbered from 0.
        k: How many to find.

    Returns:
        The inner products and the row numbers, both (rows, k).
    """
    k = min(k, len(vectors) - 1)
    sizes = np.bincount(groups)
    similarity = np.empty((len(vectors), k), np.float32)
    rows = np.empty((len(vectors), k), int)
    # A large group is searched against the others; small ones share one search that leaves room for
    # their own rows.
    is_large = (sizes > 3 * k) & (sizes <= len(vectors) - k)
    for group in np.flatnonzero(is_large):
        others = np.flatnonzero(groups != group)
        similarity[groups == group], found = nearest(vectors[groups == group], vectors[others], k)
        rows[groups == group] = others[found]
    if len(rest := np.flatnonzero(~is_large[groups])):
        close, found = nearest(vectors[rest], vectors, 4 * k + 1)
        # Other groups come first, then the row's own group, and the row itself last.
        is_own_group = groups[found] == groups[rest, None]
        is_itself = found == rest[:, None]
        order = np.lexsort((is_itself, is_own_group))[:, :k]
        similarity[rest] = np.take_along_axis(close, order, 1)
        rows[rest] = np.take_along_axis(found, order, 1)
    return similarity, rows
