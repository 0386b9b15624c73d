"""The frame classifier's input: the encoder's frames on their principal axes, and loudness."""

import functools
from collections.abc import Iterable, Iterator
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import ndimage

from cryloop_platform.config.settings import EncoderSettings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.embedding.cached import vectoriser
from cryloop_platform.embedding.embedder import Embedder
from cryloop_platform.evaluation.frames import levels_db
from cryloop_platform.io.audio import Numbered

LOUDNESS_COLUMNS = 6
_DIMENSIONS = 64  # principal axes that are kept
_AXES_FROM = 60  # clips, from which those axes are found
# A row, the encoder's states, and the level of each frame.
Encoded = tuple[int, np.ndarray, np.ndarray]


class FrameFeatures(NamedTuple):
    """The frames of one clip."""

    features: np.ndarray  # (frames, dimensions)
    levels: np.ndarray  # (frames,), in dB


def _loudness(levels: np.ndarray) -> np.ndarray:
    """Returns each frame's level against six references, in units of 20 dB."""
    smooth = 10 * np.log10(ndimage.uniform_filter1d(10 ** (levels / 10), 3).clip(1e-10))
    near = ndimage.maximum_filter1d(levels, 51)
    columns = [
        levels - levels.max() + 20,
        smooth - smooth.max() + 20,
        levels - np.quantile(levels, 0.1) - 20,
        levels - np.median(levels),
        levels - near + 10,
        levels + 30,
    ]
    return np.stack(columns, 1).clip(-40, 40) / 20


@functools.lru_cache(16)
def _tested(identity: tuple[str, bytes]) -> dict[int, FrameFeatures]:
    """Returns the cached features of test clips, on which kept models are scored many times."""
    return {}


def _principal_axes(encoder: EncoderSettings, corpus: Corpus) -> tuple[np.ndarray, np.ndarray]:
    from sklearn.decomposition import PCA

    by_row = dict(Embedder(encoder).frames(corpus.waves()))
    sample = np.vstack([by_row[row][::3] for row in sorted(by_row)], dtype=np.float32)
    mean, deviation = sample.mean(0), sample.std(0) + 1e-3
    pca = PCA(min(_DIMENSIONS, *sample.shape), svd_solver="randomized", random_state=0)
    pca.fit((sample - mean) / deviation)
    scale = np.sqrt(pca.singular_values_ * pca.singular_values_[0] / len(sample)) + 1e-6
    return mean, (pca.components_.T / scale / deviation[:, None]).astype(np.float32)


class FrameFeaturizer:
    """Turns clips into frame features, and encodes each clip of a corpus once.

    Frames are too large for the disk, so the cache lasts only as long as the process.
    """

    _last_fitted: ClassVar[dict[tuple[str, bytes], "FrameFeaturizer"]] = {}

    def __init__(self, encoder: EncoderSettings, mean: np.ndarray, axes: np.ndarray) -> None:
        self.encoder, self.mean, self.axes = encoder, mean, axes
        self._known: dict[int, FrameFeatures] = {}

    @classmethod
    def fitted(cls, encoder: EncoderSettings, corpus: Corpus) -> "FrameFeaturizer":
        """Returns a featurizer for `corpus`, with the last one's cache if its axes still hold."""
        first = corpus[:_AXES_FROM]
        origin = (vectoriser(encoder).name, first.keys.tobytes())
        if last := cls._last_fitted.get(origin):
            featurizer = cls(encoder, last.mean, last.axes)
            featurizer._known = {
                key: last._known[key] for key in corpus.keys.tolist() if key in last._known
            }
        else:
            featurizer = cls(encoder, *_principal_axes(encoder, first))
        cls._last_fitted = {origin: featurizer}
        return featurizer

    def transform(self, clips: Clips) -> list[FrameFeatures]:
        """Returns each clip's features, in row order."""
        if not isinstance(clips, Corpus):
            return self._reduced(self._encoded(clips))
        self._remember(clips, self._known)
        return [self._known[key] for key in clips.keys.tolist()]

    def remember_test(self, corpus: Corpus) -> None:
        """Loads test clips through a cache that all models with these axes share."""
        tested = _tested((vectoriser(self.encoder).name, self.axes.tobytes()))
        self._remember(corpus, tested)
        self._known.update(tested)

    def _remember(self, corpus: Corpus, known: dict[int, FrameFeatures]) -> None:
        if len(new := corpus[~np.isin(corpus.keys, list(known))]):
            known.update(zip(new.keys.tolist(), self._reduced(self._encoded(new)), strict=True))

    def _encoded(self, clips: Clips) -> Iterator[Encoded]:
        levels = {}

        def measured() -> Iterator[Numbered]:
            for row, wave in clips.waves():
                levels[row] = levels_db(wave)
                yield row, wave

        for row, states in Embedder(self.encoder).frames(measured()):
            # Encoders differ by a frame at the end.
            yield row, states[np.arange(len(levels[row])).clip(max=len(states) - 1)], levels[row]

    def _reduced(self, encoded: Iterable[Encoded]) -> list[FrameFeatures]:
        by_row = {
            row: FrameFeatures(
                np.hstack([(states - self.mean) @ self.axes, _loudness(levels)], dtype=np.float32),
                levels,
            )
            for row, states, levels in encoded
        }
        return [by_row[row] for row in range(len(by_row))]
