"""`embed`: files to vectors, with no project."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.decoding import decode_files
from cryloop_platform.data.windowing import numbered_clips
from cryloop_platform.embedding.cached import view_names
from cryloop_platform.embedding.embedder import Embedder
from cryloop_platform.embedding.matrix import Embeddings
from cryloop_platform.errors import UserError


def embed(
    paths: Iterable[str | Path] | str | Path,
    encoder: str | Path | None = None,
    layer: int | None = None,
    pooling: str | None = None,
    precision: str | None = None,
) -> np.ndarray:
    """One row a file; a file of over 10 s gets the mean of its windows.

    By default the row holds several layers as named views, which `select` and `Learner` weigh for themselves.
    With `layer`, it is a plain matrix. `pooling` is mean, mean+std or loud; `precision` float32, bfloat16 or int8.
    """
    files = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    if not files:
        raise UserError("There are no files to embed.")
    given = {
        "name": encoder and str(encoder),
        "layers": None if layer is None else [layer],
        "pooling": pooling,
        "precision": precision,
    }
    settings = load_settings(
        encoder={name: value for name, value in given.items() if value is not None}
    ).encoder
    embedder = Embedder(settings)
    totals = np.zeros((len(files), embedder.width), np.float32)
    counts = np.zeros((len(files), 1), np.float32)
    for row, vector in embedder.vectors(decode_files(numbered_clips, list(enumerate(files)))):
        totals[row] += vector
        counts[row] += 1
    return Embeddings(totals / counts, view_names(settings)) if layer is None else totals / counts
