"""The frame classifier: a small convolution in time over the encoder's frames and the loudness around them."""

from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, NamedTuple

import numpy as np
import torch
from scipy import ndimage
from torch import nn

from cryloop.models import Arrays, HeadModel
from cryloop.regions import frames as framing
from cryloop_platform.audio import Numbered
from cryloop_platform.calibration import sharpness
from cryloop_platform.corpus import Clips, Corpus
from cryloop_platform.embedder import Embedder
from cryloop_platform.embedding import vectoriser
from cryloop_platform.folds import validation_infants
from cryloop_platform.labelled import Labelled
from cryloop_platform.scores import MIN_INFANTS, Scored, score
from cryloop_platform.settings import EncoderSettings, Settings
from cryloop_platform.store.records import Region

_DIMENSIONS, _WIDTH, _LOUDNESS = 64, 64, 6
_STEPS, _BATCH, _CROP = 600, 32, 100
_PSEUDO_WEIGHT = 0.3
_AXES_FROM = 60  # clips


class _Heard(NamedTuple):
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


def _encoded(clips: Clips, encoder: EncoderSettings) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each row with the encoder's states and the level of each of its frames."""
    levels = {}

    def measured() -> Iterator[Numbered]:
        for row, wave in clips.waves():
            levels[row] = framing.levels_db(wave)
            yield row, wave

    for row, states in Embedder(encoder).frames(measured()):
        # Encoders differ by a frame at the end.
        yield row, states[np.arange(len(levels[row])).clip(max=len(states) - 1)], levels[row]


class _Tagger(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.first, self.last = nn.Conv1d(inputs, _WIDTH, 1), nn.Conv1d(_WIDTH, outputs, 1)
        self.context = nn.ModuleList(nn.Conv1d(_WIDTH, _WIDTH, 3, padding="same", dilation=2**n) for n in range(4))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        # Dropping whole encoder channels keeps a few reviewed infants from being learnt by heart.
        encoded = nn.functional.dropout1d(features.mT[:, :-_LOUDNESS], 0.4, self.training)
        hidden = self.first(torch.cat([encoded, features.mT[:, -_LOUDNESS:]], 1)).relu()
        for conv in self.context:
            hidden = hidden + nn.functional.dropout(conv(hidden).relu(), 0.1, self.training)
        return self.last(hidden).mT


class FrameModel:
    """Its last output is 'unmarked'. It selects in the head's label-free space, by how unsure its frames are."""

    pool_limit = 300
    _last_test: ClassVar[tuple[object, list[Any]]] = None, []

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings, self.classes, self.space = settings, classes, HeadModel(settings, classes)
        self.arrays: Arrays = {"sharpness": np.array(1.0)}
        self.accepted_frames = np.zeros(classes, int)
        self._known: dict[int, _Heard] = {}

    def _hear(self, clips: Clips) -> list[_Heard]:
        if not isinstance(clips, Corpus):
            return self._encode(clips)
        if len(new := clips[~np.isin(clips.keys, list(self._known))]):
            self._known.update(zip(new.keys.tolist(), self._encode(new), strict=True))
        return [self._known[key] for key in clips.keys.tolist()]

    def _encode(self, clips: Clips) -> list[_Heard]:
        return self._reduced(_encoded(clips, self.settings.encoder))

    def _reduced(self, encoded: Iterable[tuple[int, np.ndarray, np.ndarray]]) -> list[_Heard]:
        heard = {
            row: _Heard(
                np.hstack([(states - self.arrays["mean"]) @ self.arrays["axes"], _loudness(levels)], dtype=np.float32),
                levels,
            )
            for row, states, levels in encoded
        }
        return [heard[row] for row in range(len(heard))]

    def _fit_axes(self, corpus: Corpus) -> None:
        from sklearn.decomposition import PCA

        by_row = dict(Embedder(self.settings.encoder).frames(corpus[:_AXES_FROM].waves()))
        sample = np.vstack([by_row[row][::3] for row in sorted(by_row)], dtype=np.float32)
        mean, deviation = sample.mean(0), sample.std(0) + 1e-3
        pca = PCA(min(_DIMENSIONS, *sample.shape), svd_solver="randomized", random_state=0).fit(
            (sample - mean) / deviation
        )
        scale = np.sqrt(pca.singular_values_ * pca.singular_values_[0] / len(sample)) + 1e-6
        self.arrays |= {"mean": mean, "axes": (pca.components_.T / scale / deviation[:, None]).astype(np.float32)}
        self._known = {}

    def _targets(self, rows: Labelled) -> list[np.ndarray]:
        corpus = rows.corpus
        return [
            framing.painted(
                rows.reviews.get(corpus.recording(row).hash, []), start, (stop - start) // framing.FRAME, self.classes
            )
            for row, (start, stop) in enumerate(corpus.clips[["start", "stop"]].tolist())
        ]

    def fit(self, training: Labelled) -> None:
        self._fit_axes(training.corpus)
        self.training, self.targets = training, self._targets(training)
        held = validation_infants(
            np.where(training.y < 0, -1, np.arange(len(training)) % 2),
            training.corpus.infants,
            0.15,
            self.settings.seed,
        )
        self.is_held = np.isin(training.corpus.infants, held)
        self.held_out_loss = self._train(self.targets, np.where(training.y >= 0, 1.0, 0))

    def _train(self, targets: list[np.ndarray], weights: np.ndarray) -> float:
        """On random stretches of 2 s. Returns the calibrated loss on held-out infants, or infinity with none."""
        rows = np.flatnonzero((weights > 0) & ~self.is_held)
        features = torch.from_numpy(np.vstack([clip.features for clip in self._hear(self.training.corpus[rows])]))
        wanted = torch.from_numpy(np.concatenate([targets[row] for row in rows]))
        chances = torch.from_numpy(np.repeat(weights[rows], [len(targets[row]) for row in rows])).cumsum(0)
        torch.manual_seed(self.settings.seed)
        self.tagger = _Tagger(features.shape[1], self.classes + 1)
        optimiser = torch.optim.AdamW(self.tagger.parameters(), weight_decay=0.1)
        steps = min(_STEPS, 100 + len(wanted) // 50)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=steps)
        for _ in range(steps):
            at = (torch.searchsorted(chances, torch.rand(_BATCH, 1) * chances[-1]) + torch.arange(_CROP)) % len(wanted)
            loss = nn.functional.cross_entropy(
                self.tagger(features[at]).mT, wanted[at], ignore_index=framing.UNKNOWN, reduction="sum"
            )
            optimiser.zero_grad()
            (loss / at.numel()).backward()
            optimiser.step()
            schedule.step()
        self.arrays["sharpness"] = np.array(1.0)
        if not len(held := np.flatnonzero(self.is_held & (self.training.y >= 0))):
            return np.inf
        truth = np.concatenate([self.targets[row] for row in held])
        logits = np.log(np.vstack(self.frame_proba(self.training.corpus[held])).clip(1e-12))[truth >= 0]
        self.arrays["sharpness"] = np.array(sharpness(logits[::10], truth[truth >= 0][::10]))
        return nn.functional.cross_entropy(
            torch.from_numpy(logits * self.arrays["sharpness"]), torch.from_numpy(truth[truth >= 0])
        ).item()

    def self_train(self) -> np.ndarray:
        """On confident frames of the pool. The default keeps the student only if held-out infants prefer it."""
        method, in_pool = self.settings.pseudo.method, (self.training.y < 0) & ~self.is_held
        if method != "none" and in_pool.any() and (method != "default" or self.is_held.any()):
            guesses = [
                np.where(p.max(1) >= self.settings.pseudo.threshold, p.argmax(1), framing.UNKNOWN)
                for p in self.frame_proba(self.training.corpus)
            ]
            teacher = self.tagger, self.arrays["sharpness"]
            targets = [
                guess if is_pool else known
                for guess, known, is_pool in zip(guesses, self.targets, in_pool, strict=True)
            ]
            loss = self._train(
                targets, np.where(in_pool, _PSEUDO_WEIGHT * min(1, (~in_pool).sum() / in_pool.sum() * 3), 1)
            )
            if method == "default" and loss >= self.held_out_loss:
                self.tagger, self.arrays["sharpness"] = teacher
            else:
                accepted = np.concatenate([guesses[row] for row in np.flatnonzero(in_pool)])
                self.held_out_loss, self.accepted_frames = (
                    loss,
                    np.bincount(accepted[accepted >= 0], minlength=self.classes)[: self.classes],
                )
        return np.full(len(self.training), -1)  # no clip as a whole is pseudo-labelled

    @torch.no_grad()
    def frame_proba(self, clips: Clips) -> list[np.ndarray]:
        self.tagger.eval()
        factor = self.arrays["sharpness"].item()
        return [
            (self.tagger(torch.from_numpy(clip.features)[None])[0] * factor).softmax(1).numpy()
            for clip in self._hear(clips)
        ]

    def frame_classes(self, clips: Clips) -> list[np.ndarray]:
        return [ndimage.uniform_filter1d(proba, 3, axis=0).argmax(1) for proba in self.frame_proba(clips)]

    def regions(self, corpus: Corpus) -> list[tuple[Region, ...]]:
        starts = corpus.clips["start"].tolist()
        return [
            framing.regions_of(found, start, self.classes)
            for found, start in zip(self.frame_classes(corpus), starts, strict=True)
        ]

    def predict_proba(self, clips: Clips) -> np.ndarray:
        """For selection: the clip's commonest class first, by the mean margin of its frames."""
        rows = []
        for proba in self.frame_proba(clips):
            rows.append(row := np.empty(self.classes + 1))
            row[np.argsort(proba.mean(0))] = np.sort(proba, 1).mean(0)
        return np.array(rows)

    def embed(self, clips: Clips) -> np.ndarray:
        assert isinstance(clips, Corpus)
        return self.space.cold_vectors(clips)

    def _hear_test(self, corpus: Corpus) -> None:
        """Every round's model is scored on the same clips, so the encoder's work is kept from one to the next."""
        if 0 < len(corpus) <= self.pool_limit:
            if FrameModel._last_test[0] != (
                identity := (vectoriser(self.settings.encoder).name, corpus.keys.tobytes())
            ):
                FrameModel._last_test = identity, list(_encoded(corpus, self.settings.encoder))
            self._known.update(zip(corpus.keys.tolist(), self._reduced(FrameModel._last_test[1]), strict=True))

    def score(self, test: Labelled, classes: list[str]) -> dict[str, Any]:
        """Over reviewed frames, for classes that five test infants have. `segments` sets the energy rule beside it."""
        test = test[test.y >= 0]
        self._hear_test(test.corpus)
        targets, infants = self._targets(test), test.corpus.infants
        common = [
            c
            for c in range(self.classes + 1)
            if len({i for i, frames in zip(infants, targets, strict=True) if c in frames}) >= MIN_INFANTS
        ]
        if len(common) < 2:
            return {
                "balanced_accuracy": None,
                "scored": len(test),
                "withheld": f"under {MIN_INFANTS} test infants have been reviewed",
            }
        truth, kept = np.concatenate(targets), np.isin(np.concatenate(targets), common)
        proba = np.vstack(self.frame_proba(test.corpus))[kept]
        # A guess outside those classes is a miss, so it goes to whichever of them is wrong and likeliest.
        y, shown = np.searchsorted(common, truth[kept]), proba[:, common]
        shown[~np.isin(proba.argmax(1), common), y[~np.isin(proba.argmax(1), common)]] = 0
        names = [[*classes[: self.classes], "unmarked"][c] for c in common]
        result = score(Scored(y, shown, np.repeat(infants, list(map(len, targets)))[kept]), names)
        main = int(np.bincount(truth[truth >= 0], minlength=self.classes)[: self.classes].argmax())
        markings = {
            "model": self.frame_classes(test.corpus),
            "energy_rule": [
                np.where(framing.energy_rule(clip.levels), main, self.classes) for clip in self._hear(test.corpus)
            ],
            "no_labels": [
                np.where(framing.loud_units(clip.levels), main, self.classes) for clip in self._hear(test.corpus)
            ],
        }
        result["segments"] = {
            name: framing.f1_scores(
                np.array([framing.agreement(t, f, self.classes) for t, f in zip(targets, found, strict=True)]), infants
            )
            for name, found in markings.items()
        }
        return result

    def state(self) -> Arrays:
        return self.arrays | {f"tagger.{name}": value.numpy() for name, value in self.tagger.state_dict().items()}

    def load_state(self, state: Arrays) -> None:
        self.arrays, self.tagger = state, _Tagger(state["tagger.first.weight"].shape[1], self.classes + 1)
        self.tagger.load_state_dict(
            {name: torch.from_numpy(state[f"tagger.{name}"]) for name in self.tagger.state_dict()}
        )
