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
    """Embeds audio files, with no project.

    Args:
        paths: One file or several. A file of over 10 s gets the mean of its windows.
        encoder: A checkpoint's name on the hub, or its folder. Default: that of the settings.
        layer: The one layer to take. Default: several, side by side.
        pooling: How frames become one vector, as in the setting `encoder.pooling`.
        precision: "float32", "bfloat16" or "int8". Default: the fastest on this machine.

    Returns:
        An array of shape (files, width). Without `layer`, it also knows which columns come from
            which layer, and `select` and `Learner` weigh the layers for themselves.

    Example:
        >>> X = embed(sorted(Path("audio").glob("*.wav")))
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
    means = totals / counts
    return Embeddings(means, view_names(settings)) if layer is None else means
