"""The region level's model: a frame classifier that learns from reviewed spans, then from confident frames."""

from typing import Any

import numpy as np
import torch
from torch import nn

from cryloop.models.frames.features import FrameFeaturizer
from cryloop.models.frames.network import Tagger, trained_tagger
from cryloop.models.head.model import HeadModel
from cryloop.models.protocol import Arrays
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.evaluation import frames as framing
from cryloop_platform.evaluation.calibration import fit_inverse_temperature
from cryloop_platform.evaluation.folds import validation_infants
from cryloop_platform.evaluation.segmentation import score_frames
from cryloop_platform.store.records import Region

_PSEUDO_WEIGHT = 0.3


class FrameModel:
    """Its last output is 'unmarked'. It selects in the head's label-free space, by how unsure its frames are."""

    pool_limit = 300

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings = settings
        self.classes = classes
        self.space = HeadModel(settings, classes)
        self.inverse_temperature = 1.0
        self.accepted_frames = np.zeros(classes, int)
        self._last: tuple[Clips, Tagger, np.ndarray] | None = None

    def _targets(self, rows: Labelled) -> list[np.ndarray]:
        corpus = rows.corpus
        return [
            framing.painted(
                rows.reviews.get(corpus.recording(row).hash, []),
                start,
                (stop - start) // framing.FRAME,
                self.classes,
            )
            for row, (start, stop) in enumerate(corpus.clips[["start", "stop"]].tolist())
        ]

    def fit(self, training: Labelled) -> None:
        self.featurizer = FrameFeaturizer.fitted(self.settings.encoder, training.corpus)
        self.training = training
        self.targets = self._targets(training)
        held = validation_infants(
            np.where(training.y < 0, -1, np.arange(len(training)) % 2),
            training.corpus.infants,
            0.15,
            self.settings.seed,
        )
        self.is_held = np.isin(training.corpus.infants, held)
        self.held_out_loss = self._train(self.targets, np.where(training.y >= 0, 1.0, 0))

    def _train(self, targets: list[np.ndarray], weights: np.ndarray) -> float:
        """Returns the calibrated loss on held-out infants, or infinity with none."""
        rows = np.flatnonzero((weights > 0) & ~self.is_held)
        self.tagger = trained_tagger(
            np.vstack(
                [clip.features for clip in self.featurizer.transform(self.training.corpus[rows])]
            ),
            np.concatenate([targets[row] for row in rows]),
            np.repeat(weights[rows], [len(targets[row]) for row in rows]),
            self.classes + 1,
            self.settings.seed,
        )
        self.inverse_temperature = 1.0
        if not len(held := np.flatnonzero(self.is_held & (self.training.y >= 0))):
            return np.inf
        truth = np.concatenate([self.targets[row] for row in held])
        logits = np.log(np.vstack(self.frame_proba(self.training.corpus[held])).clip(1e-12))[
            truth >= 0
        ]
        self.inverse_temperature = fit_inverse_temperature(logits[::10], truth[truth >= 0][::10])
        return nn.functional.cross_entropy(
            torch.from_numpy(logits * self.inverse_temperature), torch.from_numpy(truth[truth >= 0])
        ).item()

    def self_train(self) -> np.ndarray:
        """On confident frames of the pool. The default keeps the student only if held-out infants prefer it."""
        method = self.settings.pseudo.method
        in_pool = (self.training.y < 0) & ~self.is_held
        if method != "none" and in_pool.any() and (method != "default" or self.is_held.any()):
            rows = np.flatnonzero(in_pool).tolist()
            guesses = {
                row: np.where(
                    p.max(1) >= self.settings.pseudo.threshold, p.argmax(1), framing.UNKNOWN
                )
                for row, p in zip(
                    rows, self.frame_proba(self.training.corpus[in_pool]), strict=True
                )
            }
            teacher = self.tagger, self.inverse_temperature
            targets = [guesses.get(row, known) for row, known in enumerate(self.targets)]
            loss = self._train(
                targets,
                np.where(in_pool, _PSEUDO_WEIGHT * min(1, (~in_pool).sum() / in_pool.sum() * 3), 1),
            )
            if method == "default" and loss >= self.held_out_loss:
                self.tagger, self.inverse_temperature = teacher
            else:
                accepted = np.concatenate(list(guesses.values()))
                self.held_out_loss = loss
                self.accepted_frames = np.bincount(accepted[accepted >= 0], minlength=self.classes)[
                    : self.classes
                ]
        return np.full(len(self.training), -1)  # no clip as a whole is pseudo-labelled

    @torch.no_grad()
    def frame_proba(self, clips: Clips) -> list[np.ndarray]:
        self.tagger.eval()
        return [
            (self.tagger(torch.from_numpy(clip.features)[None])[0] * self.inverse_temperature)
            .softmax(1)
            .numpy()
            for clip in self.featurizer.transform(clips)
        ]

    def frame_classes(self, clips: Clips) -> list[np.ndarray]:
        return list(map(framing.smoothed_classes, self.frame_proba(clips)))

    def regions(self, corpus: Corpus) -> list[tuple[Region, ...]]:
        starts = corpus.clips["start"].tolist()
        return [
            framing.regions_of(found, start, self.classes)
            for found, start in zip(self.frame_classes(corpus), starts, strict=True)
        ]

    def predict_proba(self, clips: Clips) -> np.ndarray:
        """For selection: the clip's commonest class first, by the mean margin of its frames."""
        if not self._last or self._last[0] is not clips or self._last[1] is not self.tagger:
            rows = np.empty((len(clips), self.classes + 1))
            for row, proba in zip(rows, self.frame_proba(clips), strict=True):
                row[np.argsort(proba.mean(0))] = np.sort(proba, 1).mean(0)
            self._last = clips, self.tagger, rows
        return self._last[2]

    def embed(self, clips: Clips) -> np.ndarray:
        assert isinstance(clips, Corpus)
        return self.space.cold_vectors(clips)

    def score(self, test: Labelled, classes: list[str]) -> dict[str, Any]:
        test = test[test.y >= 0]
        self.featurizer.hear_test(test.corpus)
        levels = [clip.levels for clip in self.featurizer.transform(test.corpus)]
        proba = self.frame_proba(test.corpus)
        return score_frames(
            self._targets(test), proba, levels, test.corpus.infants, classes[: self.classes]
        )

    def state(self) -> Arrays:
        own = {
            "sharpness": np.array(self.inverse_temperature),
            "mean": self.featurizer.mean,
            "axes": self.featurizer.axes,
        }
        return own | {
            f"tagger.{name}": value.numpy() for name, value in self.tagger.state_dict().items()
        }

    def load_state(self, state: Arrays) -> None:
        self.featurizer = FrameFeaturizer(self.settings.encoder, state["mean"], state["axes"])
        self.inverse_temperature = state["sharpness"].item()
        self.tagger = Tagger(state["tagger.first.weight"].shape[1], self.classes + 1)
        self.tagger.load_state_dict(
            {name: torch.from_numpy(state[f"tagger.{name}"]) for name in self.tagger.state_dict()}
        )
