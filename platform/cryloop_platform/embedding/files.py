"""`embed`: files to vectors, with no project."""

from collections import Counter
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

import numpy as np

from cryloop_platform.config.loading import load_settings
from cryloop_platform.data.decoding import decode_files
from cryloop_platform.data.windowing import numbered_clips
from cryloop_platform.embedding.embedder import Embedder
from cryloop_platform.embedding.matrix import as_embeddings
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
            which layer, and how the halves of each clip differ. `select` and `Learner` use both.

    Example:
        >>> X = embed(sorted(Path("audio").glob("*.wav")))
    """
    files = _as_files(paths)
    given = {
        "name": encoder and str(encoder),
        "layers": None if layer is None else [layer],
        "pooling": pooling,
        "precision": precision,
    }
    settings = load_settings(
        encoder={name: value for name, value in given.items() if value is not None}
    ).encoder
    clips = decode_files(numbered_clips, list(enumerate(files)))
    totals: dict[int, np.ndarray] = {}
    counts = Counter[int]()
    for row, vector in Embedder(settings).vectors(clips):
        totals[row] = totals.get(row, 0) + vector
        counts[row] += 1
    means = np.array([totals[row] / counts[row] for row in range(len(files))])
    X = as_embeddings(means, settings)
    return X if layer is None else X.named(f"layer{layer}").copy()


def _as_files(paths: Iterable[str | Path] | str | Path) -> list[Path]:
    """Returns the paths as a list, and refuses whatever is not the path of a file."""
    listed = [paths] if isinstance(paths, str | PathLike) else list(paths)
    if not listed:
        raise UserError("There are no files to embed.")
    for row, path in enumerate(listed):
        if not isinstance(path, str | PathLike):
            raise UserError(
                f"embed takes the paths of audio files, but item {row} is of type "
                f"{type(path).__name__}. Leave out missing paths, and save samples to a file first."
            )
        if Path(path).is_dir():
            raise UserError(
                f'{path} is a folder. List its files, as in sorted(Path(folder).rglob("*.wav")).'
            )
    return [Path(path) for path in listed]
