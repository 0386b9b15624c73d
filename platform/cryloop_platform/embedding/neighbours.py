"""Nearest neighbours. The only module that calls FAISS, whose OpenMP runtime may clash with torch's."""

import faiss
import numpy as np

from cryloop_platform.system.threads import one_thread


@one_thread  # which also keeps FAISS's runtime from starting a pool of threads beside torch's
def nearest(queries: np.ndarray, base: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Inner products and rows of `base`, best first, both (queries, k). Exact: callers bound the size of `base`."""
    queries, base = (np.ascontiguousarray(rows, np.float32) for rows in (queries, base))
    return faiss.knn(queries, base, min(k, len(base)), faiss.METRIC_INNER_PRODUCT)


def nearest_in_other_groups(
    vectors: np.ndarray, groups: np.ndarray, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """As `nearest`, among the vectors themselves, from other groups as far as there are enough of those."""
    k = min(k, len(vectors) - 1)
    sizes = np.bincount(groups)
    similarity = np.empty((len(vectors), k), np.float32)
    rows = np.empty((len(vectors), k), int)
    # A large group is searched against the others; small ones share one search that leaves room for their own rows.
    is_large = (sizes > 3 * k) & (sizes <= len(vectors) - k)
    for group in np.flatnonzero(is_large):
        others = np.flatnonzero(groups != group)
        similarity[groups == group], found = nearest(vectors[groups == group], vectors[others], k)
        rows[groups == group] = others[found]
    if len(rest := np.flatnonzero(~is_large[groups])):
        close, found = nearest(vectors[rest], vectors, 4 * k + 1)
        order = np.argsort(
            (groups[found] == groups[rest, None]) * 1 + (found == rest[:, None]),
            axis=1,
            kind="stable",
        )[:, :k]
        similarity[rest] = np.take_along_axis(close, order, 1)
        rows[rest] = np.take_along_axis(found, order, 1)
    return similarity, rows
