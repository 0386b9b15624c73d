"""The region level's model: it learns from reviewed spans, then from confident frames."""

from collections.abc import Callable

import numpy as np
import torch
from torch import nn

from cryloop.models import pseudo_labels
from cryloop.models.frames.features import FrameFeaturizer
from cryloop.models.frames.network import Tagger
from cryloop.models.head.model import HeadModel
from cryloop.models.protocol import Arrays, Model
from cryloop.models.student import evidence_of_labels, may_self_train, try_student
from cryloop_platform.config.settings import Settings
from cryloop_platform.data.corpus import Clips, Corpus
from cryloop_platform.data.labelled import Labelled
from cryloop_platform.errors import UserError
from cryloop_platform.evaluation import frames as framing
from cryloop_platform.evaluation.calibration import fit_inverse_temperature
from cryloop_platform.evaluation.classification import Scored
from cryloop_platform.evaluation.folds import validation_infants
from cryloop_platform.evaluation.segmentation import score_frames, scored_frames
from cryloop_platform.store.records import Region
from cryloop_platform.store.results import Score

_METHODS = ("default", "none", "threshold", "adaptive")  # of self-training, on frames
_PSEUDO_WEIGHT = 0.3  # of a pseudo-labelled clip, against a reviewed one
_POOL_PER_REVIEW = 3  # clips; a larger pool shares the weight of this many
_VALIDATION_SHARE = 0.15  # of the reviewed infants
_CALIBRATION_STRIDE = 10  # frames; neighbours are too alike to count one by one


class FrameModel(Model):
    """Gives each frame a class. Its last output is "unmarked".

    It selects in the head's label-free space, by how unsure its frames are.
    """

    pool_limit = 300

    def __init__(self, settings: Settings, classes: int) -> None:
        self.settings = settings
        self.classes = classes
        self.space = HeadModel(settings, classes)
        self.inverse_temperature = 1.0
        self.accepted_frames = np.zeros(classes, int)
        self._last: tuple[Clips, Tagger, np.ndarray] | None = None

    def _targets(self, rows: Labelled) -> list[np.ndarray]:
        """Returns each clip's classes by frame, as its reviews give them."""
        targets = []
        for row, (start, stop) in enumerate(rows.corpus.clips[["start", "stop"]].tolist()):
            reviews = rows.reviews.get(rows.corpus.recording(row).hash, [])
            frames = (stop - start) // framing.FRAME
            targets.append(framing.painted(reviews, start, frames, self.classes))
        return targets

    def fit(self, training: Labelled) -> None:
        # Not checked sooner, because saved models that name another method must still load.
        if (method := self.settings.pseudo.method) not in _METHODS:
            raise UserError(
                f"pseudo.method={method} labels whole clips, and a region project learns frames. "
                f"Choose from: {', '.join(_METHODS)}."
            )
        self.featurizer = FrameFeaturizer.fitted(self.settings.encoder, training.corpus)
        self.training = training
        self.students = []
        self.targets = self._targets(training)
        # A reviewed clip has no class of its own, so two made-up ones serve the split.
        strata = np.where(training.y < 0, -1, np.arange(len(training)) % 2)
        infants = training.corpus.infants
        held = validation_infants(strata, infants, _VALIDATION_SHARE, self.settings.seed)
        self.is_held = np.isin(infants, held)
        self._train(self.targets, np.where(training.y >= 0, 1.0, 0))

    def _train(self, targets: list[np.ndarray], weights: np.ndarray) -> None:
        from cryloop.models.frames.training import train_tagger  # predicting needs no Lightning

        rows = np.flatnonzero((weights > 0) & ~self.is_held)
        clips = self.featurizer.transform(self.training.corpus[rows])
        self.tagger = train_tagger(
            np.vstack([clip.features for clip in clips]),
            np.concatenate([targets[row] for row in rows]),
            np.repeat(weights[rows], [len(targets[row]) for row in rows]),
            self.classes + 1,
            self.settings.seed,
        )
        self._calibrate()

    def _calibrate(self) -> None:
        """Sets the temperature and the held-out loss, from the validation infants' frames."""
        self.inverse_temperature = 1.0
        self.held_out_loss = np.inf
        held = np.flatnonzero(self.is_held & (self.training.y >= 0))
        if not len(held):
            return
        truth = np.concatenate([self.targets[row] for row in held])
        proba = np.vstack(self.frame_proba(self.training.corpus[held]))
        logits = np.log(proba[truth >= 0].clip(1e-12))
        truth = truth[truth >= 0]
        self.inverse_temperature = fit_inverse_temperature(
            logits[::_CALIBRATION_STRIDE], truth[::_CALIBRATION_STRIDE]
        )
        calibrated = torch.from_numpy(logits * self.inverse_temperature)
        self.held_out_loss = nn.functional.cross_entropy(calibrated, torch.from_numpy(truth)).item()

    def snapshot(self) -> Callable[[], None]:
        """Returns a function that undoes all training from now on."""
        teacher = self.tagger, self.inverse_temperature

        def restore() -> None:
            self.tagger, self.inverse_temperature = teacher

        return restore

    def self_train(self) -> np.ndarray:
        """Trains a student on the pool's confident frames. No whole clip gets a pseudo-label."""
        method = self.settings.pseudo.method
        nothing = np.full(len(self.training), -1)
        in_pool = (self.training.y < 0) & ~self.is_held
        if not in_pool.any() or not may_self_train(self, method):
            return nothing
        guesses = self._confident_frames(self.training.corpus[in_pool])
        targets = list(self.targets)
        for row, guess in zip(np.flatnonzero(in_pool), guesses, strict=True):
            targets[row] = guess
        share = min(1, (~in_pool).sum() / in_pool.sum() * _POOL_PER_REVIEW)
        weights = np.where(in_pool, _PSEUDO_WEIGHT * share, 1)
        evidence = evidence_of_labels(self.training, self.is_held)
        verdict = try_student(self, method, lambda: self._train(targets, weights), evidence)
        self.students = [verdict]
        if verdict["is_kept"]:
            accepted = np.concatenate(guesses)
            counts = np.bincount(accepted[accepted >= 0], minlength=self.classes)
            self.accepted_frames = counts[: self.classes]
        return nothing

    def _confident_frames(self, clips: Clips) -> list[np.ndarray]:
        """Returns each clip's pseudo-labels by frame, and `UNKNOWN` where none is accepted."""
        by_clip = self.frame_proba(clips)
        proba = np.vstack(by_clip)
        unlabelled = np.full(len(proba), framing.UNKNOWN)
        if self.settings.pseudo.method == "adaptive":
            accepted = pseudo_labels.most_confident(proba, unlabelled)
        else:
            accepted = pseudo_labels.above(proba, unlabelled, self.settings.pseudo.threshold)
        return np.split(accepted, np.cumsum([len(frames) for frames in by_clip])[:-1])

    def pseudo_counts(self, pseudo: np.ndarray, classes: int) -> np.ndarray:
        """Returns the frames of each class that taught the last student that was kept."""
        return self.accepted_frames

    @torch.no_grad()
    def frame_proba(self, clips: Clips) -> list[np.ndarray]:
        """Returns calibrated probabilities (frames, classes + 1) for each clip."""
        self.tagger.eval()
        proba = []
        for clip in self.featurizer.transform(clips):
            logits = self.tagger(torch.from_numpy(clip.features)[None])[0]
            proba.append((logits * self.inverse_temperature).softmax(1).numpy())
        return proba

    def frame_classes(self, clips: Clips) -> list[np.ndarray]:
        return list(map(framing.smoothed_classes, self.frame_proba(clips)))

    def propose_regions(self, corpus: Corpus) -> list[tuple[Region, ...] | None]:
        starts = corpus.clips["start"].tolist()
        return [
            framing.regions_of(found, start, self.classes)
            for found, start in zip(self.frame_classes(corpus), starts, strict=True)
        ]

    def predict_proba(self, clips: Clips) -> np.ndarray:
        """Returns, for selection, each clip's commonest class first, by its frames' mean margin."""
        if not self._last or self._last[0] is not clips or self._last[1] is not self.tagger:
            rows = np.empty((len(clips), self.classes + 1))
            for row, proba in zip(rows, self.frame_proba(clips), strict=True):
                row[np.argsort(proba.mean(0))] = np.sort(proba, 1).mean(0)
            self._last = clips, self.tagger, rows
        return self._last[2]

    def embed(self, clips: Clips) -> np.ndarray:
        assert isinstance(clips, Corpus)
        return self.space.cold_vectors(clips)

    def cold_vectors(self, corpus: Corpus) -> np.ndarray:
        return self.space.cold_vectors(corpus)

    def score(self, test: Labelled, classes: list[str]) -> Score:
        """Returns the score over reviewed frames, with frame and event F1."""
        test = test[test.y >= 0]
        self.featurizer.remember_test(test.corpus)
        levels = [clip.levels for clip in self.featurizer.transform(test.corpus)]
        proba = self.frame_proba(test.corpus)
        return score_frames(
            self._targets(test), proba, levels, test.corpus.infants, classes[: self.classes]
        )

    def scored(self, test: Labelled) -> Scored | None:
        """Returns the frames behind `score`, given reviewed clips, or None if it is withheld."""
        proba = self.frame_proba(test.corpus)
        return scored_frames(self._targets(test), proba, test.corpus.infants, self.classes)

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
