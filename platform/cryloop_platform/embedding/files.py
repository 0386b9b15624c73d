"""`embed`: files or waveforms to vectors, with no project."""

from collections import Counter
from typing import Annotated, Any

import numpy as np

from cryloop_platform.config.loading import load_settings
from cryloop_platform.embedding.embedder import Embedder
from cryloop_platform.embedding.given import RATES, given_clips
from cryloop_platform.embedding.matrix import as_embeddings
from cryloop_platform.embedding.own import own_encoder
from cryloop_platform.errors import UserError
from cryloop_platform.system.arguments import Place, checked
from cryloop_platform.system.own_code import is_code


@checked
def embed(
    paths: Any,
    encoder: Place | None = None,
    layer: int | None = None,
    pooling: str | None = None,
    precision: str | None = None,
    *,
    sample_rate: Annotated[int, RATES] | None = None,
) -> np.ndarray:
    """Embeds audio files or waveforms, with no project.

    Args:
        paths: One sound or several, each a path, an array, a tensor, or a pair of an array and its
            sample rate. A matrix holds one waveform a row. A DataFrame names a file in `path`, and
            optionally a span in `start` and `end`. A long sound gets the mean of its windows.
        encoder: A checkpoint's name on the hub, its folder, or your own as file.py:name.
            Default: that of the settings.
        layer: The one layer to take. Default: several, side by side.
        pooling: How frames become one vector, as in the setting `encoder.pooling`.
        precision: "float32", "bfloat16" or "int8". Default: the fastest on this machine.
        sample_rate: That of the waveforms, in Hz. It is never guessed.

    Returns:
        An array of shape (sounds, width). Without `layer`, it also knows which columns come from
            which layer, and how the halves of each clip differ. `select` and `Learner` use both.

    Example:
        >>> X = embed(sorted(Path("audio").glob("*.wav")))
        >>> X = embed(waveforms, sample_rate=44_100)
    """
    count, clips = given_clips(paths, sample_rate)
    given = {
        "name": encoder and str(encoder),
        "layers": None if layer is None else [layer],
        "pooling": pooling,
        "precision": precision,
    }
    settings = load_settings(
        encoder={name: value for name, value in given.items() if value is not None}
    ).encoder
    totals: dict[int, np.ndarray] = {}
    counts = Counter[int]()
    is_own = is_code(settings.name)
    if is_own and layer is not None:
        raise UserError("An encoder of your own has no layers to choose from.")
    encode = own_encoder(settings).vectors if is_own else Embedder(settings).vectors
    for row, vector in encode(clips):
        totals[row] = totals.get(row, 0) + vector
        counts[row] += 1
    means = np.array([totals[row] / counts[row] for row in range(count)])
    if is_own:
        return means
    X = as_embeddings(means, settings)
    return X if layer is None else X.named(f"layer{layer}").copy()
