"""What the frame classifier is given: the encoder's frames on their principal axes, and the loudness around them."""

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
_DIMENSIONS = 64
_AXES_FROM = 60  # clips
Encoded = tuple[
    int, np.ndarray, np.ndarray
]  # a row, the encoder's states, and the level of each frame


class FrameFeatures(NamedTuple):
    features: np.ndarray  # (frames, dimensions)
    levels: np.ndarray


def _loudness(levels: np.ndarray) -> np.ndarray:
    """Each frame's level against the clip's peak, its floor, its neighbourhood and full scale, in units of 20 dB."""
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
    """What an ear has heard of the test clips, on which each kept model is scored again and again."""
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
    """Hears each clip of a corpus once. Frames are too large for the disk, so this lasts as long as the process."""

    _last_fitted: ClassVar[dict[tuple[str, bytes], "FrameFeaturizer"]] = {}

    def __init__(self, encoder: EncoderSettings, mean: np.ndarray, axes: np.ndarray) -> None:
        self.encoder, self.mean, self.axes = encoder, mean, axes
        self._known: dict[int, FrameFeatures] = {}

    @classmethod
    def fitted(cls, encoder: EncoderSettings, corpus: Corpus) -> "FrameFeaturizer":
        """The clips that give the axes seldom change, so one round's ear mostly inherits from the last."""
        first = corpus[:_AXES_FROM]
        if last := cls._last_fitted.get(origin := (vectoriser(encoder).name, first.keys.tobytes())):
            featurizer = cls(encoder, last.mean, last.axes)
            featurizer._known = {
                key: last._known[key] for key in corpus.keys.tolist() if key in last._known
            }
        else:
            featurizer = cls(encoder, *_principal_axes(encoder, first))
        cls._last_fitted = {origin: featurizer}
        return featurizer

    def transform(self, clips: Clips) -> list[FrameFeatures]:
        if not isinstance(clips, Corpus):
            return self._reduced(self._encoded(clips))
        self._remember(clips, self._known)
        return [self._known[key] for key in clips.keys.tolist()]

    def remember_test(self, corpus: Corpus) -> None:
        self._remember(
            corpus, tested := _tested((vectoriser(self.encoder).name, self.axes.tobytes()))
        )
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
        heard = {
            row: FrameFeatures(
                np.hstack([(states - self.mean) @ self.axes, _loudness(levels)], dtype=np.float32),
                levels,
            )
            for row, states, levels in encoded
        }
        return [heard[row] for row in range(len(heard))]
